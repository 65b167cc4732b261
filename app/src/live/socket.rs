//! Keeps one socket open. A socket that is given up loses its handlers, so its frames reach nobody.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
    time::Duration,
};

use leptos::{prelude::*, task::spawn_local};
use model::{ACCESS_ENDED, AccountQuery, Announcement, Code};
use wasm_bindgen::{JsCast, closure::Closure};
use web_sys::{CloseEvent, MessageEvent, WebSocket};

use super::{Link, Live, News};
use crate::{paths, port};

const TICK: Duration = Duration::from_secs(1);
/// Three missed heartbeats.
const DEAD_AFTER_TICKS: u32 = 7;

type Handler<E> = Closure<dyn FnMut(E)>;

struct Socket {
    socket: WebSocket,
    quiet_ticks: Rc<Cell<u32>>,
    _handlers: (Handler<MessageEvent>, Handler<CloseEvent>),
}

impl Drop for Socket {
    fn drop(&mut self) {
        self.socket.set_onmessage(None);
        self.socket.set_onclose(None);
        let _ = self.socket.close();
    }
}

pub(super) fn keep_open(live: Live) {
    let current = RefCell::new(connect(live));
    let watch = move || {
        let mut current = current.borrow_mut();
        let is_alive =
            |socket: &Socket| socket.quiet_ticks.replace(socket.quiet_ticks.get() + 1) < DEAD_AFTER_TICKS;
        if live.link.get_untracked() == Link::Failed {
            *current = None;
        } else if !current.as_ref().is_some_and(is_alive) {
            live.link.set(Link::Joining);
            *current = connect(live);
        }
    };
    set_interval(watch, TICK);
}

fn connect(live: Live) -> Option<Socket> {
    let cursor = live.frame.with_value(|frame| frame.as_ref().map(|frame| frame.cursor)).unwrap_or_default();
    let origin = window().location().origin().ok()?.replacen("http", "ws", 1);
    let socket = WebSocket::new(&format!("{origin}{}?cursor={cursor}", paths::LIVE)).ok()?;
    let (quiet_ticks, has_spoken) = (Rc::new(Cell::new(0)), Rc::new(Cell::new(false)));

    let (quiet, spoken) = (quiet_ticks.clone(), has_spoken.clone());
    let on_message = Closure::new(move |message: MessageEvent| {
        let announcement = message.data().as_string().and_then(|text| serde_json::from_str(&text).ok());
        let Some(Announcement { now, changed, present, .. }) = announcement else { return };
        quiet.set(0);
        if !spoken.replace(true) {
            live.link.set(Link::Live);
        }
        live.now.set(Some(now));
        if *live.present.read_untracked() != present {
            live.present.set(present);
        }
        live.news.set(News { changed });
    });

    let quiet = quiet_ticks.clone();
    let on_close = Closure::new(move |close: CloseEvent| {
        quiet.set(DEAD_AFTER_TICKS);
        live.link.set(if close.code() == ACCESS_ENDED { Link::Failed } else { Link::Joining });
        // A browser does not tell why a socket was refused, but a read does.
        if !has_spoken.get() {
            spawn_local(async move {
                if port::read(AccountQuery {}.into())
                    .await
                    .is_err_and(|problem| problem.code == Code::Unauthenticated)
                {
                    live.link.set(Link::Failed);
                }
            });
        }
    });
    socket.set_onmessage(Some(on_message.as_ref().unchecked_ref()));
    socket.set_onclose(Some(on_close.as_ref().unchecked_ref()));
    Some(Socket { socket, quiet_ticks, _handlers: (on_message, on_close) })
}

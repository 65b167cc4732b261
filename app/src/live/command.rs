//! Sends a form without leaving the page, again and again under one key until its outcome is known.

use std::{rc::Rc, time::Duration};

use gloo_net::http::Request;
use leptos::{prelude::*, task::spawn_local};
use model::{Accepted, Code, CommandKind, Problem, Seq};
use wasm_bindgen::JsCast;
use web_sys::{FormData, HtmlFormElement, SubmitEvent, UrlSearchParams};

use super::{Live, News};
use crate::paths;

const BETWEEN_TRIES: Duration = Duration::from_secs(1);
const MOST_TRIES: u32 = 120;
/// Longer than the server waits for its database. Past it the connection counts as dropped.
const ANSWER_TIMEOUT_MS: u32 = 20_000;

#[derive(Clone, PartialEq)]
pub struct Pending {
    /// The words on its button.
    pub label: String,
    pub stage: Stage,
}

#[derive(Clone, PartialEq)]
pub enum Stage {
    Sending,
    /// It was sent, and no answer came.
    Held,
    /// It is recorded, and the view has yet to reach it.
    Accepted(Seq),
    Refused(Problem),
    Unknown,
}

struct Submission {
    live: Live,
    form: HtmlFormElement,
    action: String,
    body: String,
    key: String,
    /// The page that it was sent from.
    page: String,
    navigate: Rc<dyn Fn(&str)>,
}

fn current_page() -> String {
    window().location().pathname().unwrap_or_default()
}

impl Live {
    pub fn submit(self, event: &SubmitEvent, navigate: Rc<dyn Fn(&str)>) -> Option<()> {
        let form: HtmlFormElement = event.target()?.dyn_into().ok()?;
        let attribute = |name: &str| {
            let of_button = event.submitter().and_then(|button| button.get_attribute(&format!("form{name}")));
            of_button.or_else(|| form.get_attribute(name))
        };
        let (method, action) = (attribute("method")?, attribute("action")?);
        // These answer with a document of their own.
        if action == paths::SIGN_OUT
            || [CommandKind::SetPassword, CommandKind::CreateToken].map(paths::form).contains(&action)
        {
            return None;
        }
        let fields = FormData::new_with_form(&form).ok()?;
        let body = String::from(UrlSearchParams::new_with_str_sequence_sequence(&fields).ok()?.to_string());
        if method == "get" {
            event.prevent_default();
            navigate(&paths::with_fields(&action, &body));
            return None;
        }

        let key = self.frame.with_value(|frame| {
            Some(format!("{}-{}", frame.as_ref()?.form_key, event.time_stamp() as u64))
        })?;
        event.prevent_default();
        let is_busy = self
            .pending
            .read_untracked()
            .as_ref()
            .is_some_and(|pending| matches!(pending.stage, Stage::Sending | Stage::Held));
        if !is_busy {
            let label = event.submitter().and_then(|button| button.text_content()).unwrap_or_default();
            self.pending.set(Some(Pending { label, stage: Stage::Sending }));
            spawn_local(
                Submission { live: self, form, action, body, key, page: current_page(), navigate }.send(1),
            );
        }
        Some(())
    }
}

impl Submission {
    /// `None` if no answer of the server's own came.
    async fn post(&self) -> Option<Result<Accepted, Problem>> {
        let request = Request::post(&self.action)
            .header("accept", "application/json")
            .header("content-type", "application/x-www-form-urlencoded")
            .header("idempotency-key", &self.key)
            .abort_signal(Some(&web_sys::AbortSignal::timeout_with_u32(ANSWER_TIMEOUT_MS)));
        let answer = request.body(&self.body).ok()?.send().await.ok()?;
        let text = answer.text().await.ok()?;
        if answer.ok() {
            serde_json::from_str(&text).map(Ok).ok()
        } else {
            serde_json::from_str(&text).map(Err).ok()
        }
    }

    async fn send(self, attempt: u32) {
        let answer = self.post().await;
        // An earlier try may have been recorded. A refusal that comes before the key is looked up does not say.
        let stage = match &answer {
            Some(Ok(accepted)) => Stage::Accepted(accepted.seq),
            Some(Err(problem)) if attempt == 1 && problem.code != Code::OutcomeUnknown => {
                Stage::Refused(problem.clone())
            }
            Some(Err(Problem { code: Code::Unauthenticated | Code::Forbidden, .. })) => Stage::Unknown,
            Some(Err(problem)) if problem.code.status() < Code::Throttled.status() => {
                Stage::Refused(problem.clone())
            }
            _ if attempt == MOST_TRIES => Stage::Unknown,
            _ => Stage::Held,
        };
        let is_held = stage == Stage::Held;
        self.live
            .pending
            .update(|pending| pending.iter_mut().for_each(|pending| pending.stage = stage.clone()));

        if is_held {
            set_timeout(move || spawn_local(self.send_later(attempt + 1)), BETWEEN_TRIES);
        } else if let Some(Ok(Accepted { page, .. })) = answer {
            self.form.reset();
            if current_page() == self.page && page != self.page {
                (self.navigate)(&page);
            } else {
                self.live.news.set(News::default());
            }
        }
    }

    fn send_later(self, attempt: u32) -> std::pin::Pin<Box<dyn Future<Output = ()>>> {
        Box::pin(self.send(attempt))
    }
}

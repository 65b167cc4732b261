use std::sync::Arc;

use parking_lot::Mutex;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::watch,
};
use tokio_util::task::AbortOnDropHandle;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    None,
    /// Cuts open connections, and closes new ones at once.
    Refuse,
    /// Accepts connections and passes nothing. What was open stays dead even after the fault.
    BlackHole,
}

/// A TCP proxy that breaks on request.
pub struct Proxy {
    pub port: u16,
    fault: watch::Sender<Fault>,
    cut_after: Arc<Mutex<Vec<&'static str>>>,
    _accepting: AbortOnDropHandle<()>,
}

impl Proxy {
    pub async fn to(target: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let (fault, faults) = watch::channel(Fault::None);
        let cut_after = Arc::<Mutex<Vec<_>>>::default();
        let markers = cut_after.clone();
        let accepting = tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(relay(client, target, faults.clone(), markers.clone()));
            }
        });
        Self { port, fault, cut_after, _accepting: AbortOnDropHandle::new(accepting) }
    }

    pub fn set(&self, fault: Fault) {
        self.fault.send_replace(fault);
    }

    /// Cuts the connection on which a client has sent these texts in order, once the server answers.
    pub fn lose_answer_to(&self, texts: &[&'static str]) {
        *self.cut_after.lock() = texts.iter().rev().copied().collect();
    }
}

async fn relay(
    mut client: TcpStream,
    target: u16,
    mut faults: watch::Receiver<Fault>,
    markers: Arc<Mutex<Vec<&str>>>,
) {
    let fault = tokio::select! {
        biased;
        fault = faults.wait_for(|fault| *fault != Fault::None) => fault.map_or(Fault::Refuse, |fault| *fault),
        _ = pump(&mut client, target, &markers) => return,
    };
    if fault == Fault::BlackHole {
        let _ = tokio::io::copy(&mut client, &mut tokio::io::sink()).await;
    }
}

async fn pump(client: &mut TcpStream, target: u16, markers: &Mutex<Vec<&str>>) -> std::io::Result<()> {
    let mut server = TcpStream::connect(("127.0.0.1", target)).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let (mut up, mut down) = (vec![0; 1 << 16], vec![0; 1 << 16]);
    let (mut matched, mut is_doomed) = (0, false);
    loop {
        tokio::select! {
            read = client.read(&mut up) => {
                let sent = Some(&up[..read?]).filter(|sent| !sent.is_empty()).ok_or(std::io::ErrorKind::UnexpectedEof)?;
                {
                    let mut markers = markers.lock();
                    let next = markers.iter().rev().nth(matched);
                    matched += usize::from(next.is_some_and(|text| String::from_utf8_lossy(sent).contains(text)));
                    if matched > 0 && matched == markers.len() {
                        is_doomed = true;
                        markers.clear();
                    }
                }
                server.write_all(sent).await?;
            }
            read = server.read(&mut down) => match read? {
                length @ 1.. if !is_doomed => client.write_all(&down[..length]).await?,
                _ => return Ok(()),
            }
        }
    }
}

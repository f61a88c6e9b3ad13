//! A loopback relay in front of PostgreSQL that can cut the link around a chosen transaction's `COMMIT`.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::Duration;

use memchr::memmem;
use parking_lot::Mutex;
use socket2::SockRef;
use url::Url;

/// When the server gets the `COMMIT`, which the node has sent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Commit {
    Never,
    /// Only its first message, after which the server waits with no time limit.
    InPart,
    BeforeTheCut,
    /// A second after the node has seen the link fail.
    AfterTheCut,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Cut {
    /// Of that one connection, and the server is not told.
    Reset,
    /// Every connection goes silent for good, and so do new ones until [`Relay::heal`].
    BlackHole,
}

#[derive(Default)]
struct State {
    trap: Mutex<Option<(String, Commit, Cut)>>,
    dark: AtomicBool,
    links: Mutex<Vec<Arc<Link>>>,
}

struct Link {
    /// None once it has been reset.
    node: Mutex<Option<TcpStream>>,
    server: TcpStream,
    silent: AtomicBool,
}

pub(super) struct Relay {
    pub(super) url: Url,
    state: Arc<State>,
}

impl Relay {
    pub(super) fn start(database: &Url) -> Self {
        let server = SocketAddr::from(([127, 0, 0, 1], database.port().unwrap()));
        let (listener, mut url) = (TcpListener::bind("127.0.0.1:0").unwrap(), database.clone());
        url.set_port(Some(listener.local_addr().unwrap().port())).unwrap();
        let state = Arc::new(State::default());
        let alive = Arc::downgrade(&state);
        thread::spawn(move || {
            for node in listener.incoming().flatten() {
                let Some(state) = alive.upgrade() else { return };
                state.join(node, TcpStream::connect(server).unwrap());
            }
        });
        Self { url, state }
    }

    /// Cuts the next transaction that holds `marker`.
    pub(super) fn arm(&self, marker: &str, commit: Commit, cut: Cut) {
        *self.state.trap.lock() = Some((marker.to_owned(), commit, cut));
    }

    pub(super) fn has_cut(&self) -> bool {
        self.state.trap.lock().is_none()
    }

    pub(super) fn go_dark(&self) {
        self.state.go_dark();
    }

    pub(super) fn heal(&self) {
        self.state.dark.store(false, SeqCst);
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.state.links.lock().iter().for_each(|link| _ = link.server.shutdown(Shutdown::Both));
    }
}

impl State {
    fn join(self: Arc<Self>, node: TcpStream, server: TcpStream) {
        node.set_nodelay(true).and(server.set_nodelay(true)).ok();
        let mut links = self.links.lock();
        let link = Arc::new(Link { node: node.try_clone().ok().into(), server, silent: self.dark.load(SeqCst).into() });
        links.push(link.clone());
        let (answers, state) = (link.clone(), self.clone());
        thread::spawn(move || answers.carry_answers());
        thread::spawn(move || {
            if state.carry_requests(node, &link).is_err() && !link.silent.load(SeqCst) {
                link.server.shutdown(Shutdown::Both).ok();
            }
        });
    }

    fn go_dark(&self) {
        let links = self.links.lock();
        self.dark.store(true, SeqCst);
        links.iter().for_each(|link| link.silent.store(true, SeqCst));
    }

    fn carry_requests(&self, node: TcpStream, link: &Link) -> io::Result<()> {
        link.pass(&link.server, &message(&node, 0)?)?;
        let (mut commit_name, mut marked) = (None, false);
        loop {
            let message = message(&node, 1)?;
            let holds = |text: &[u8]| memmem::find(&message, text).is_some();
            let mut texts = message[5..].split(|byte| *byte == 0);
            match (message[0], texts.next(), texts.next()) {
                (b'P', name, Some(b"COMMIT")) => commit_name = name.map(<[u8]>::to_vec),
                (b'B', _, name) if name == commit_name.as_deref() => {
                    let trap = std::mem::take(&mut marked).then(|| self.trap.lock().clone()).flatten();
                    if let Some((_, commit, cut)) = trap {
                        return self.spring(node, link, &message, commit, cut);
                    }
                }
                _ => marked |= self.trap.lock().as_ref().is_some_and(|(marker, ..)| holds(marker.as_bytes())),
            }
            link.pass(&link.server, &message)?;
        }
    }

    fn spring(&self, node: TcpStream, link: &Link, bind: &[u8], commit: Commit, cut: Cut) -> io::Result<()> {
        link.silent.store(true, SeqCst);
        let whole = [bind, &message(&node, 1)?, &message(&node, 1)?].concat();
        match commit {
            Commit::BeforeTheCut => {
                (&link.server).write_all(&whole)?;
                thread::sleep(Duration::from_millis(200));
            }
            Commit::InPart => (&link.server).write_all(bind)?,
            Commit::Never | Commit::AfterTheCut => {}
        }
        match cut {
            Cut::BlackHole => self.go_dark(),
            Cut::Reset => {
                SockRef::from(&node).set_linger(Some(Duration::ZERO))?;
                drop((node, link.node.lock().take()));
            }
        }
        *self.trap.lock() = None;
        if commit == Commit::AfterTheCut {
            thread::sleep(Duration::from_secs(1));
            (&link.server).write_all(&whole)?;
        }
        Ok(())
    }
}

impl Link {
    fn carry_answers(&self) -> io::Result<()> {
        let mut buffer = [0; 16 * 1024];
        while let Ok(length @ 1..) = (&self.server).read(&mut buffer) {
            self.node.lock().iter().try_for_each(|node| self.pass(node, &buffer[..length]))?;
        }
        if self.silent.load(SeqCst) {
            Ok(())
        } else {
            self.node.lock().iter().try_for_each(|node| node.shutdown(Shutdown::Both))
        }
    }

    fn pass(&self, mut to: &TcpStream, bytes: &[u8]) -> io::Result<()> {
        if self.silent.load(SeqCst) { Ok(()) } else { to.write_all(bytes) }
    }
}

/// One message of the protocol, whose length follows `tag_bytes`.
fn message(mut from: &TcpStream, tag_bytes: usize) -> io::Result<Vec<u8>> {
    let mut message = vec![0; tag_bytes + 4];
    from.read_exact(&mut message)?;
    let length = u32::from_be_bytes(message[tag_bytes..].try_into().unwrap()) as usize;
    message.resize(tag_bytes + length, 0);
    from.read_exact(&mut message[tag_bytes + 4..])?;
    Ok(message)
}

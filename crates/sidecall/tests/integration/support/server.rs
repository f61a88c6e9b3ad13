//! A real `sidecall serve` process. It picks its own port and says so in its log, so tests never race for one.

use std::io::{BufRead, BufReader};
use std::ops::Deref;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;

use super::{Client, Db, Output, Store, eventually, run, sidecall};

pub(crate) const API_KEY: &str = "operator-key-for-the-tests";
const MASTER_KEY: &str = "000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f";

/// How a server is started. A clone starts another process on the same store.
#[derive(Clone)]
pub(crate) struct Setup {
    pub(crate) store: Arc<Store>,
    flags: Vec<String>,
    env: Vec<(String, String)>,
}

impl Setup {
    /// A new store, no tool file, both keys set, and 127.0.0.1 allowed.
    pub(crate) fn new(db: Db) -> Self {
        let store = Arc::new(Store::new(db));
        let setup = Self { store: store.clone(), flags: Vec::new(), env: Vec::new() }
            .env("SIDECALL_LISTEN", "127.0.0.1:0")
            .env("SIDECALL_DATA_DIR", store.data_dir().to_str().unwrap())
            .env("SIDECALL_API_KEY", API_KEY)
            .env("SIDECALL_MASTER_KEY", MASTER_KEY)
            .env("SIDECALL_STOP_DELAY", "0")
            .env("SIDECALL_ALLOW", "127.0.0.1");
        store.url.iter().fold(setup, |setup, url| setup.env("SIDECALL_DATABASE", url.as_str()))
    }

    /// The default tenant's tool file.
    pub(crate) fn tools(self, file: Value) -> Self {
        let path = self.store.tool_file();
        std::fs::write(&path, file.to_string()).unwrap();
        self.env("SIDECALL_CONFIG", path.to_str().unwrap())
    }

    pub(crate) fn flags<'a>(mut self, flags: impl IntoIterator<Item = &'a str>) -> Self {
        self.flags.extend(flags.into_iter().map(String::from));
        self
    }

    pub(crate) fn env(self, name: &str, value: &str) -> Self {
        let mut setup = self.without(name);
        setup.env.push((name.into(), value.into()));
        setup
    }

    /// Leaves a variable unset, such as `SIDECALL_ALLOW`.
    pub(crate) fn without(mut self, name: &str) -> Self {
        self.env.retain(|(set, _)| set != name);
        self
    }

    /// Any subcommand, in the store's folder and with the server's environment.
    pub(crate) fn command<'a>(&self, args: impl IntoIterator<Item = &'a str>) -> Command {
        let mut command = sidecall(args);
        command.envs(self.env.iter().cloned()).current_dir(self.store.folder.path());
        command
    }

    /// Waits until it listens, which it logs at level `info`.
    #[track_caller]
    pub(crate) fn start(&self) -> Server {
        let mut process = self.spawn();
        let address = eventually("the server to listen", || {
            let ended = process.child.try_wait().unwrap();
            assert!(ended.is_none(), "the server did not start");
            process.event("listening").and_then(|event| event["address"].as_str()?.parse().ok())
        });
        Server { client: Client::new(address, API_KEY), process, setup: self.clone() }
    }

    /// For a server that must not start. Gives its message.
    #[track_caller]
    pub(crate) fn refusal(&self) -> String {
        let mut process = self.spawn();
        assert_eq!(process.wait().code(), Some(2));
        process.log.lock().clone()
    }

    fn spawn(&self) -> Process {
        let mut command = self.command(["serve"]);
        let mut child = command.args(&self.flags).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let (stderr, log) = (BufReader::new(child.stderr.take().unwrap()), Arc::new(Mutex::new(String::new())));
        let kept = log.clone();
        let reader = std::thread::spawn(move || {
            stderr.lines().map_while(Result::ok).for_each(|line| kept.lock().push_str(&(line + "\n")));
        });
        Process { child, log, reader }
    }
}

struct Process {
    child: Child,
    log: Arc<Mutex<String>>,
    reader: std::thread::JoinHandle<()>,
}

impl Process {
    fn events(&self) -> Vec<Value> {
        self.log.lock().lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    fn event(&self, message: &str) -> Option<Value> {
        self.events().into_iter().find(|event| event["message"].as_str().is_some_and(|text| text.contains(message)))
    }

    #[track_caller]
    fn wait(&mut self) -> ExitStatus {
        eventually("the server to end", || self.child.try_wait().unwrap().filter(|_| self.reader.is_finished()))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.wait();
        if std::thread::panicking() {
            let log = self.log.lock();
            let tail = log.floor_char_boundary(log.len().saturating_sub(4000));
            eprintln!("--- the server's log ends ---\n{}", &log[tail..]);
        }
    }
}

/// Killed when dropped. It is also a [`Client`] with the operator's key.
pub(crate) struct Server {
    client: Client,
    process: Process,
    /// `server.setup.start()` is a second node on the same store.
    pub(crate) setup: Setup,
}

impl Server {
    #[track_caller]
    pub(crate) fn start(db: Db, tool_file: Value) -> Self {
        Setup::new(db).tools(tool_file).start()
    }

    pub(crate) fn pid(&self) -> u32 {
        self.process.child.id()
    }

    /// kill -9.
    pub(crate) fn kill(&mut self) {
        self.process.child.kill().unwrap();
        self.process.wait();
    }

    /// Sends SIGTERM, and does not wait.
    pub(crate) fn terminate(&self) {
        run(Command::new("sh").args(["-c", &format!("kill -TERM {}", self.pid())])).expect(0);
    }

    #[track_caller]
    pub(crate) fn wait(&mut self) -> ExitStatus {
        self.process.wait()
    }

    /// SIGTERM, and a clean exit.
    #[track_caller]
    pub(crate) fn stop(&mut self) {
        self.terminate();
        assert_eq!(self.wait().code(), Some(0));
    }

    /// Kills it if it still runs, and starts it again on a new port.
    #[track_caller]
    pub(crate) fn restart(&mut self) {
        self.kill();
        *self = self.setup.start();
    }

    /// Replaces the tool file, and waits until the server uses it.
    #[track_caller]
    pub(crate) fn reload(&self, tool_file: Value) {
        let reloads = || self.events().iter().filter(|event| event["message"] == "reloaded").count();
        let before = reloads();
        std::fs::write(self.setup.store.tool_file(), tool_file.to_string()).unwrap();
        eventually("the reload", || (reloads() > before).then_some(()));
    }

    pub(crate) fn log(&self) -> String {
        self.process.log.lock().clone()
    }

    /// The log's JSON lines.
    pub(crate) fn events(&self) -> Vec<Value> {
        self.process.events()
    }

    /// Waits for the first log event whose message contains `message`.
    #[track_caller]
    pub(crate) fn logged(&self, message: &str) -> Value {
        eventually(message, || self.process.event(message))
    }

    /// Runs a command that talks to this server, such as `logs`.
    pub(crate) fn cli<'a>(&self, args: impl IntoIterator<Item = &'a str>) -> Output {
        run(self.setup.command(args).env("SIDECALL_URL", self.url("")))
    }
}

impl Deref for Server {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

//! A store of a test's own, on either database. It is removed with the last server that used it.

use std::path::PathBuf;
use std::sync::mpsc;

use tempfile::TempDir;
use tokio_postgres::SimpleQueryMessage;
use url::Url;

use super::{PATIENCE, RUNTIME};

const SERVER_VARIABLE: &str = "SIDECALL_TEST_DATABASE";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Db {
    Sqlite,
    Postgres,
}

impl Db {
    /// For a test that is not about the store: PostgreSQL if the run has one.
    pub(crate) fn at_hand() -> Self {
        if std::env::var_os(SERVER_VARIABLE).is_some() { Self::Postgres } else { Self::Sqlite }
    }
}

pub(crate) struct Store {
    /// The servers' working folder, which holds the tool file and the data folder.
    pub(crate) folder: TempDir,
    /// The PostgreSQL database, if it is one.
    pub(crate) url: Option<Url>,
}

impl Store {
    pub(crate) fn new(db: Db) -> Self {
        let url = (db == Db::Postgres).then(|| {
            let (mut url, name) = (server(), format!("sidecall_test_{:016x}", rand::random::<u64>()));
            postgres(&url, &format!("CREATE DATABASE {name}")).unwrap();
            url.set_path(&name);
            url
        });
        Self { folder: TempDir::new().unwrap(), url }
    }

    pub(crate) fn data_dir(&self) -> PathBuf {
        self.folder.path().join("data")
    }

    pub(crate) fn tool_file(&self) -> PathBuf {
        self.folder.path().join("tools.json")
    }

    pub(crate) fn sqlite_file(&self) -> PathBuf {
        self.data_dir().join("sidecall.db")
    }

    /// Runs SQL behind the product's back. With SQLite, stop the server first.
    pub(crate) fn execute(&self, sql: &str) {
        match &self.url {
            Some(url) => drop(postgres(url, sql).unwrap()),
            None => rusqlite::Connection::open(self.sqlite_file()).unwrap().execute_batch(sql).unwrap(),
        }
    }

    /// How many rows there are in `table WHERE ...`.
    pub(crate) fn count(&self, rows: &str) -> i64 {
        let sql = format!("SELECT COUNT(*) FROM {rows}");
        let Some(url) = &self.url else {
            return rusqlite::Connection::open(self.sqlite_file())
                .unwrap()
                .query_row(&sql, [], |row| row.get(0))
                .unwrap();
        };
        let count = postgres(url, &sql).unwrap().into_iter().find_map(|message| match message {
            SimpleQueryMessage::Row(row) => row.get(0)?.parse().ok(),
            _ => None,
        });
        count.unwrap()
    }

    /// Whether any file of the data folder holds `text`.
    pub(crate) fn files_hold(&self, text: &str) -> bool {
        let files = self.data_dir().read_dir().unwrap().filter_map(|entry| std::fs::read(entry.ok()?.path()).ok());
        files.into_iter().any(|bytes| memchr::memmem::find(&bytes, text.as_bytes()).is_some())
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        if let Some(url) = &self.url {
            postgres(&server(), &format!("DROP DATABASE {} WITH (FORCE)", &url.path()[1..])).ok();
        }
    }
}

fn server() -> Url {
    let url = std::env::var(SERVER_VARIABLE);
    url.unwrap_or_else(|_| panic!("set {SERVER_VARIABLE}, or run under scripts/with-postgres")).parse().unwrap()
}

pub(crate) fn postgres(url: &Url, sql: &str) -> Result<Vec<SimpleQueryMessage>, tokio_postgres::Error> {
    let (url, sql, (done, result)) = (url.to_string(), sql.to_owned(), mpsc::channel());
    let execute = async move {
        let (client, connection) = tokio_postgres::connect(&url, tokio_postgres::NoTls).await?;
        tokio::spawn(connection);
        client.simple_query(&sql).await
    };
    RUNTIME.spawn(async move { done.send(execute.await).ok() });
    result.recv_timeout(PATIENCE).expect("PostgreSQL answers")
}

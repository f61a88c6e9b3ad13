//! Copies an embedded store into an empty database. It is one transaction, so a failure leaves nothing there.

use std::pin::pin;

use tokio::sync::mpsc;
use tokio_postgres::binary_copy::BinaryCopyInWriter;

use super::address::Address;
use super::session::{Session, parameter};
use super::{NODE_CONNECTIONS, begin_setup};
use crate::store::source::{Source, Table, quoted};
use crate::store::sql::{Cell, Statement};
use crate::store::{StoreError, migrations};

type Batch = Vec<Vec<Cell>>;

pub(crate) struct Transfer(Session);

impl Transfer {
    /// Nodes that start on the database wait until this is finished or dropped.
    pub(crate) async fn begin(url: &str, trust: rustls::ClientConfig) -> Result<Self, StoreError> {
        let session = begin_setup(&Address::parse(url, trust)?).await?;
        if session.query_one(&Statement::new(NODE_CONNECTIONS).bind_word("%")).await?.next::<i64>()? > 0 {
            return Err(StoreError::Unsuitable("a sidecall is running on the database; use a new, empty one".into()));
        }
        for table in migrations::tables() {
            if !session.query(&Statement::new(format!("SELECT 1 FROM {table} LIMIT 1"))).await?.is_empty() {
                let problem = format!("the database already holds data (in `{table}`); use a new, empty one");
                return Err(StoreError::Unsuitable(problem));
            }
        }
        session.client.batch_execute("DELETE FROM counters").await?;
        Ok(Self(session))
    }

    /// `progress` is told of each batch: its table, and how many rows it had.
    pub(crate) async fn copy(self, source: Source, progress: impl Fn(&str, u64)) -> Result<(), StoreError> {
        let tables = source.tables.clone();
        let (senders, receivers): (Vec<_>, Vec<_>) = tables.iter().map(|_| mpsc::channel(1)).unzip();
        let reading = tokio::task::spawn_blocking(move || {
            for (table, batches) in source.tables.iter().zip(senders) {
                source.read(table, |batch| batches.blocking_send(batch).is_ok())?;
            }
            Ok::<_, StoreError>(source)
        });
        for (table, batches) in tables.iter().zip(receivers) {
            self.fill(table, batches, &progress).await?;
        }
        // The source stays locked until the copy is committed.
        let _source = reading.await.map_err(|error| StoreError::Down(error.to_string()))??;
        for table in &tables {
            self.check_count(table).await?;
        }
        Ok(self.0.client.batch_execute("COMMIT").await?)
    }

    async fn fill(
        &self,
        table: &Table,
        mut batches: mpsc::Receiver<Batch>,
        progress: impl Fn(&str, u64),
    ) -> Result<(), StoreError> {
        let (client, name) = (&self.0.client, quoted(&table.name));
        let copy = format!("COPY {name} ({}) FROM STDIN BINARY", table.column_list());
        let types: Vec<_> = table.columns.iter().map(|(_, null)| parameter(null).1).collect();
        // A statement for each batch, since the server queues the checks of references until a statement ends.
        while let Some(batch) = batches.recv().await {
            let mut writer = pin!(BinaryCopyInWriter::new(client.copy_in(&copy).await?, &types));
            for row in &batch {
                writer.as_mut().write_raw(row.iter().map(|cell| parameter(cell).0)).await?;
            }
            progress(&table.name, writer.finish().await?);
        }
        // Those checks need a good plan for this table.
        Ok(client.batch_execute(&format!("ANALYZE {name}")).await?)
    }

    async fn check_count(&self, Table { name, rows, .. }: &Table) -> Result<(), StoreError> {
        let count = Statement::new(format!("SELECT COUNT(*) FROM {}", quoted(name)));
        match self.0.query_one(&count).await?.next::<i64>()?.unsigned_abs() {
            copied if copied == *rows => Ok(()),
            copied => Err(StoreError::Damaged(format!("`{name}` has {rows} rows, but {copied} arrived"))),
        }
    }
}

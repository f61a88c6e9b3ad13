//! An embedded store opened to be copied: locked, never written, and read as its own schema describes it.

use std::fs::File;
use std::path::Path;

use rusqlite::{Connection, OpenFlags};
use url::Url;

use super::StoreError;
use super::migrations::{FORMAT, READ_FORMAT};
use super::sql::Cell;
use super::sqlite::{FILE_NAME, cell, lock};

const BATCH_BYTES: usize = 1024 * 1024;

pub(crate) struct Source {
    connection: Connection,
    /// Each comes after those that it refers to.
    pub(crate) tables: Vec<Table>,
    _lock: File,
}

#[derive(Clone)]
pub(crate) struct Table {
    pub(crate) name: String,
    pub(crate) rows: u64,
    /// Rows of something that was removed. PostgreSQL removes those with it, and SQLite at a later sweep.
    pub(crate) orphans: u64,
    /// Each column's name, and a null of its type.
    pub(super) columns: Vec<(String, Cell)>,
    /// True of the rows that are no orphans.
    condition: String,
}

impl Source {
    pub(crate) fn open(folder: &Path) -> Result<Self, StoreError> {
        let no_store = || StoreError::Unsuitable(format!("{} holds no store; see --data-dir", folder.display()));
        let file = folder.join(FILE_NAME).canonicalize().map_err(|_| no_store())?;
        let lock = lock(folder)?;
        let mut url = Url::from_file_path(&file).map_err(|()| no_store())?;
        // Even a reader would make a log. The one that a crash left behind has to be read.
        url.set_query((!file.with_extension("db-wal").exists()).then_some("immutable=1"));
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
        let connection = Connection::open_with_flags(url.as_str(), flags)?;
        match connection.query_row(READ_FORMAT, [], |row| row.get(0))? {
            FORMAT => {}
            found if found > FORMAT => return Err(StoreError::Newer { found }),
            _ => return Err(StoreError::Unsuitable("the store has an older format; serve it once to upgrade".into())),
        }

        let mut source = Self { connection, tables: Vec::new(), _lock: lock };
        let names = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%' ORDER BY rowid";
        let names =
            source.connection.prepare(names)?.query_map([], |row| row.get(0))?.collect::<Result<Vec<_>, _>>()?;
        for name in names {
            source.tables.push(source.describe(name)?);
        }
        Ok(source)
    }

    /// Gives `take` the table's rows, a bounded batch at a time, until it returns false.
    pub(super) fn read(&self, table: &Table, mut take: impl FnMut(Vec<Vec<Cell>>) -> bool) -> Result<(), StoreError> {
        let sql = format!("SELECT {} FROM {} WHERE {}", table.column_list(), quoted(&table.name), table.condition);
        let mut query = self.connection.prepare(&sql)?;
        let (mut rows, mut batch, mut bytes) = (query.query([])?, Vec::new(), 0);
        while let Some(row) = rows.next()? {
            let typed = |(at, (_, null)): (usize, &(String, Cell))| {
                row.get_ref(at).map(cell).map(|value| if value == Cell::Integer(None) { null.clone() } else { value })
            };
            let cells = table.columns.iter().enumerate().map(typed).collect::<Result<Vec<_>, _>>()?;
            bytes += cells.iter().map(|cell| size_of::<Cell>() + cell.payload()).sum::<usize>();
            batch.push(cells);
            if bytes >= BATCH_BYTES {
                bytes = 0;
                if !take(std::mem::take(&mut batch)) {
                    return Ok(());
                }
            }
        }
        take(batch);
        Ok(())
    }

    fn describe(&self, name: String) -> Result<Table, StoreError> {
        let column = |[name, kind]: [String; 2]| match kind.as_str() {
            "TEXT" => (name, Cell::Text(None)),
            "BLOB" => (name, Cell::Blob(None)),
            _ => (name, Cell::Integer(None)),
        };
        let columns = self.pairs("SELECT name, type FROM pragma_table_info(?1)", &name)?.into_iter().map(column);

        let references = r#"SELECT "table", group_concat(format('"%w"."%w" = "%w"."%w"', "table", "to", ?1, "from"), ' AND ')
                            FROM pragma_foreign_key_list(?1) GROUP BY id"#;
        let mut condition = "TRUE".to_owned();
        for [parent, matches] in self.pairs(references, &name)? {
            if let Some(parent) = self.tables.iter().find(|table| table.name == parent) {
                let (name, kept) = (quoted(&parent.name), &parent.condition);
                condition += &format!(" AND EXISTS (SELECT 1 FROM {name} WHERE {matches} AND {kept})");
            }
        }
        let count = format!("SELECT COUNT(*), COUNT(*) FILTER (WHERE {condition}) FROM {}", quoted(&name));
        let (all, rows): (i64, i64) = self.connection.query_row(&count, [], |row| row.try_into())?;
        Ok(Table {
            name,
            rows: rows.unsigned_abs(),
            orphans: all.abs_diff(rows),
            columns: columns.collect(),
            condition,
        })
    }

    fn pairs(&self, sql: &str, table: &str) -> rusqlite::Result<Vec<[String; 2]>> {
        self.connection.prepare(sql)?.query_map([table], |row| Ok([row.get(0)?, row.get(1)?]))?.collect()
    }
}

impl Table {
    pub(super) fn column_list(&self) -> String {
        self.columns.iter().map(|(name, _)| quoted(name)).collect::<Vec<_>>().join(", ")
    }
}

pub(super) fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

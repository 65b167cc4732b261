use std::sync::OnceLock;

use bytes::Bytes;
use model::Time;
use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};

pub(super) type Row = Box<RawValue>;

/// One revision of a snapshot, as it was built. The last one is kept on disk.
#[derive(Serialize, Deserialize)]
pub(super) struct Edition {
    pub revision: String,
    pub built_at: Time,
    pub build_ms: u64,
    pub rows: Vec<Row>,
    /// A digest of the database and the queries that it came from.
    pub source: String,
    #[serde(skip)]
    pub derived: Derived,
}

#[derive(Default)]
pub(super) struct Derived {
    links: OnceLock<Vec<String>>,
    /// Each page's body and ETag.
    pub pages: OnceLock<Vec<OnceLock<(Bytes, String)>>>,
}

impl Edition {
    pub fn bytes(&self) -> u64 {
        self.rows.iter().map(|row| row.get().len() as u64 + 1).sum()
    }

    pub fn links(&self) -> &[String] {
        self.derived.links.get_or_init(|| self.rows.iter().flat_map(|row| links(row)).collect())
    }
}

/// Every value in a row that could be a URL.
pub(super) fn links(row: &RawValue) -> Vec<String> {
    let (mut found, mut values) = (Vec::new(), Vec::from_iter(serde_json::from_str::<Value>(row.get())));
    while let Some(value) = values.pop() {
        match value {
            Value::String(text) if text.starts_with('/') || text.starts_with("http") => found.push(text),
            Value::Array(items) => values.extend(items),
            Value::Object(fields) => values.extend(fields.into_iter().map(|(_, value)| value)),
            _ => {}
        }
    }
    found
}

//! A `[[site.snapshot]]` table.

use std::{path::PathBuf, time::Duration};

use bytesize::ByteSize;
use control::settings::{Declared, SnapshotSettings, Source as Data};
use isr::Span;
use ledger::DatabaseUrl;
use model::{Mode, SiteName};
use serde::Deserialize;

use super::{source::Source, target::secret};

const TIMEOUT: Duration = Duration::from_secs(10);
const LONGEST_TIMEOUT: Duration = Duration::from_secs(600);
const MAX_SIZE: u64 = 16 << 20;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SnapshotTable {
    name: String,
    #[serde(default)]
    public: bool,
    #[serde(default)]
    tags: Vec<String>,
    on_change: Option<Mode>,
    database: Option<DatabaseUrl>,
    database_env: Option<String>,
    database_file: Option<PathBuf>,
    revision: Option<String>,
    body: Option<String>,
    timeout: Option<Span>,
    max_size: Option<ByteSize>,
}

impl SnapshotTable {
    pub fn check(&self, source: &Source) -> Result<SnapshotSettings, String> {
        let name = &self.name;
        name.parse::<SiteName>().map_err(|why| why.replace("site name", "snapshot's name"))?;
        let tags = self
            .tags
            .iter()
            .map(|tag| tag.parse().map_err(|why| format!("the tag {tag:?} cannot be used: {why}")));
        let tags: Vec<_> = tags.collect::<Result<_, _>>()?;
        if self.on_change.is_some() && tags.is_empty() {
            return Err("`on_change` busts the snapshot's `tags`: add them".to_owned());
        }

        let database =
            self.database.clone().or(secret("database", &self.database_env, &self.database_file, source)?);
        let timeout = self.timeout.map_or(TIMEOUT, |span| span.0);
        let data = match (name.as_str(), database, self.revision.clone(), self.body.clone()) {
            ("posts", None, None, None) => Data::Posts,
            ("status", None, None, None) => Data::Status,
            ("posts" | "status", ..) => {
                return Err(format!("{name} is built in: give a snapshot with queries another name"));
            }
            _ if timeout < Duration::from_millis(1) || timeout > LONGEST_TIMEOUT => {
                return Err("`timeout` is above zero, and at most 10m".to_owned());
            }
            (_, Some(database), Some(revision), Some(body)) => Data::Declared(Declared {
                database,
                revision,
                body,
                timeout,
                max_size: self.max_size.map_or(MAX_SIZE, |size| size.as_u64()),
            }),
            _ => {
                return Err(format!(
                    "{name} is not built in, as posts and status are: give it `database`, `revision` and `body`"
                ));
            }
        };
        Ok(SnapshotSettings {
            tags,
            on_change: self.on_change,
            ..SnapshotSettings::new(name, self.public, data)
        })
    }
}

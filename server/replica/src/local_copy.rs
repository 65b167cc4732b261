//! What a replica keeps on disk, so that it can start while the database is away. It is written whole when
//! the replica joins, and then grows by a line for each change.

use std::{collections::HashSet, time::Duration};

use isr::Block;
use ledger::{Cursor, Error, Result, StartError};
use model::Seq;
use serde::{Deserialize, Serialize};

use crate::member::Member;

const FILE: &str = "tombstones.jsonl";

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct LocalCopy {
    pub ledger_id: String,
    pub cursor: Cursor,
    pub horizon: Duration,
    pub blocks: Vec<Block>,
    pub lifted: Vec<Seq>,
    #[serde(skip)]
    was_tried: bool,
}

impl LocalCopy {
    pub fn read(member: &Member) -> Result<Option<Self>, StartError> {
        let lines: Vec<Self> = member.folder.files().read_lines(FILE)?;
        let lifted: HashSet<_> = lines.iter().flat_map(|line| line.lifted.clone()).collect();
        let mut copy = lines.into_iter().reduce(|mut earlier, later| {
            earlier.blocks.extend(later.blocks);
            Self { blocks: earlier.blocks, ..later }
        });
        copy.iter_mut().for_each(|copy| copy.blocks.retain(|block| !lifted.contains(&block.withdrawal)));
        Ok(copy)
    }

    fn stamp(&mut self, member: &Member, cursor: Cursor) -> &Self {
        (self.ledger_id, self.horizon, self.cursor) =
            (member.following.ledger_id(), member.gateway.store().horizon.declared(), cursor);
        self
    }

    pub async fn write(member: &Member, cursor: Cursor) -> Result<()> {
        let mut copy = Self { blocks: member.gateway.tombstones(), ..Self::default() };
        member.folder.files().write(FILE, copy.stamp(member, cursor)).await.map_err(Error::Disk)
    }

    pub async fn append(&mut self, member: &Member, cursor: Cursor) -> Result<()> {
        // A failure may leave half a line, which no other must follow.
        if std::mem::replace(&mut self.was_tried, true) {
            return Self::write(member, cursor).await;
        }
        member.folder.files().append(FILE, self.stamp(member, cursor)).await.map_err(Error::Disk)
    }
}

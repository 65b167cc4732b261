use serde_json::value::RawValue;

use super::edition::Row;

/// Rows so far, within a size.
pub(super) struct Rows {
    pub rows: Vec<Row>,
    pub room: u64,
}

impl Rows {
    pub fn push(&mut self, json: String) -> sqlx::Result<()> {
        let too_large = || failure("its rows are larger than max_size");
        self.room = self.room.checked_sub(json.len() as u64 + 1).ok_or_else(too_large)?;
        self.rows.push(RawValue::from_string(json).map_err(failure)?);
        Ok(())
    }
}

pub(super) fn failure(cause: impl ToString) -> sqlx::Error {
    sqlx::Error::InvalidArgument(cause.to_string())
}

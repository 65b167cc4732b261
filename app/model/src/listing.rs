use serde::{Deserialize, Serialize};

use crate::{Code, Problem};

pub const DEFAULT_LIMIT: usize = 50;
pub const MAX_LIMIT: usize = 1_000;

/// One window of a list. `next` is the cursor of the window after it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Listing<T> {
    pub items: Vec<T>,
    pub next: Option<String>,
}

impl<T> Listing<T> {
    /// Takes `limit` rows, and looks at one more to learn whether the list goes on.
    pub fn window(rows: impl IntoIterator<Item = T>, limit: usize, cursor_of: impl Fn(&T) -> String) -> Self {
        let mut rows = rows.into_iter();
        let items: Vec<T> = rows.by_ref().take(limit).collect();
        let next = rows.next().and(items.last()).map(cursor_of);
        Self { items, next }
    }

    pub fn map<U>(self, convert: impl FnMut(T) -> U) -> Listing<U> {
        Listing { items: self.items.into_iter().map(convert).collect(), next: self.next }
    }
}

/// The number of rows that a list's `limit` asks for.
pub fn page_size(limit: Option<usize>) -> Result<usize, Problem> {
    match limit.unwrap_or(DEFAULT_LIMIT) {
        limit @ 1..=MAX_LIMIT => Ok(limit),
        limit => Err(Code::InvalidRequest.because(
            format!("A limit of {limit} is out of range."),
            format!("Ask for 1 to {MAX_LIMIT} rows, and follow `next` for more."),
        )),
    }
}

pub fn bad_cursor(cursor: &str) -> Problem {
    Code::InvalidRequest.because(
        format!("{cursor:?} is not a cursor of this list."),
        "Pass the `next` of the previous answer, or start again without a cursor.",
    )
}

/// One window of a list that is merged from the replicas.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Merged<T> {
    pub items: Vec<T>,
    pub next: Option<String>,
    #[serde(flatten)]
    pub coverage: Coverage,
}

/// The replicas that an answer speaks for, and those that it does not.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Coverage {
    pub answered: Vec<String>,
    pub unanswered: Vec<String>,
}

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::words::words;

words! {
    /// The stable name of a kind of refusal.
    pub enum Code {
        InvalidRequest = "invalid_request",
        EmptySelection = "empty_selection",
        TooLarge = "too_large",
        Unauthenticated = "unauthenticated",
        Forbidden = "forbidden",
        NotFound = "not_found",
        MethodNotAllowed = "method_not_allowed",
        Conflict = "conflict",
        IdempotencyKeyReused = "idempotency_key_reused",
        Throttled = "throttled",
        /// A fault in Purgeboard or in its tables. Nothing changed.
        InternalError = "internal_error",
        /// Nothing changed.
        Unavailable = "unavailable",
        /// The command may have been committed: repeat it with the same key.
        OutcomeUnknown = "outcome_unknown",
    }
}

impl Code {
    pub const fn status(self) -> u16 {
        match self {
            Self::InvalidRequest | Self::EmptySelection => 400,
            Self::Unauthenticated => 401,
            Self::Forbidden => 403,
            Self::NotFound => 404,
            Self::MethodNotAllowed => 405,
            Self::Conflict => 409,
            Self::TooLarge => 413,
            Self::IdempotencyKeyReused => 422,
            Self::Throttled => 429,
            Self::InternalError => 500,
            Self::Unavailable | Self::OutcomeUnknown => 503,
        }
    }

    pub fn because(self, detail: impl Into<String>, fix: impl Into<String>) -> Problem {
        Problem { code: self, detail: detail.into(), fix: fix.into() }
    }
}

/// A refusal: what kind it is, what caused it, and what to do about it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Problem {
    pub code: Code,
    pub detail: String,
    pub fix: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.detail, self.fix)
    }
}

impl std::error::Error for Problem {}

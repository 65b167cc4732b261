use serde::{Deserialize, Serialize};

use crate::Time;

/// One site's requests in a span of [`Traffic::SECONDS`].
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Traffic {
    pub until: Time,
    pub requests: u64,
    pub from_store: u64,
    /// Refreshes included.
    pub to_origin: u64,
}

impl Traffic {
    pub const SECONDS: i64 = 5;
    /// A quarter of an hour.
    pub const KEPT: usize = 180;
}

/// A picture as SVG, with the places on it that lead somewhere.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Chart {
    pub svg: String,
    pub size: (i32, i32),
    pub spots: Vec<Spot>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Spot {
    /// Left, top, width and height.
    pub area: [i32; 4],
    pub label: String,
    pub href: String,
}

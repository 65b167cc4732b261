//! Our member of `Cache-Status` (RFC 9211).

use std::fmt::Write;

use http::{HeaderMap, StatusCode, header};
use model::{Served, Unstored};

/// Why a request went to the origin.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Forward {
    Bypass,
    Method,
    Request,
    UriMiss,
    VaryMiss,
    Stale,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum CacheStatus {
    /// `ttl` is what is left of the page's freshness; it is negative when the page is stale.
    Hit {
        ttl: i64,
    },
    Forwarded {
        why: Forward,
        status: Option<StatusCode>,
        collapsed: bool,
        unstored: Option<Unstored>,
    },
    /// Answered with the status of a fetch that just failed.
    Cooldown,
    Withdrawn,
    Refused,
}

impl CacheStatus {
    pub fn served(self) -> Served {
        match self {
            Self::Hit { ttl: 0.. } => Served::Hit,
            Self::Hit { .. } => Served::Stale,
            Self::Forwarded { unstored: Some(Unstored::OriginFailed), .. } | Self::Cooldown => Served::Error,
            Self::Forwarded { why: Forward::Bypass | Forward::Method, .. } => Served::Bypass,
            Self::Forwarded { .. } => Served::Miss,
            Self::Withdrawn => Served::Blocked,
            Self::Refused => Served::Bypass,
        }
    }

    pub fn is_busted(self) -> bool {
        matches!(self, Self::Forwarded { unstored: Some(Unstored::Busted), .. })
    }

    pub fn append_to(self, headers: &mut HeaderMap) {
        let mut member = String::with_capacity(40);
        // Writing to a string cannot fail.
        let _ = self.write(&mut member);
        headers.append(header::CACHE_STATUS, super::value(member));
    }

    fn write(self, member: &mut String) -> std::fmt::Result {
        member.push_str("Purgeboard; ");
        match self {
            Self::Hit { ttl } => write!(member, "hit; ttl={ttl}"),
            Self::Cooldown => member.write_str("detail=cooldown"),
            Self::Refused => member.write_str("detail=refused"),
            Self::Withdrawn => member.write_str("detail=withdrawn"),
            Self::Forwarded { why, status, collapsed, unstored } => {
                member.push_str(match why {
                    Forward::Bypass => "fwd=bypass",
                    Forward::Method => "fwd=method",
                    Forward::Request => "fwd=request",
                    Forward::UriMiss => "fwd=uri-miss",
                    Forward::VaryMiss => "fwd=vary-miss",
                    Forward::Stale => "fwd=stale",
                });
                if let Some(status) = status {
                    write!(member, "; fwd-status={}", status.as_u16())?;
                }
                if collapsed {
                    member.push_str("; collapsed");
                }
                match unstored {
                    Some(reason) => write!(member, "; detail={reason}"),
                    None => member.write_str("; stored"),
                }
            }
        }
    }
}

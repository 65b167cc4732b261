//! The store API, through which a framework's cache handler keeps its pages and data.

use std::time::Duration;

use axum::{
    body::Bytes,
    extract::{FromRequest, Request},
    response::{IntoResponse, Response},
};
use http::{HeaderMap, HeaderValue, StatusCode, header};
use isr::{
    EntryName, EntryRead, EntryRefusal, FENCE_HEADER, LEARNING_HEADER, NewEntry, etag_matches, limits,
};
use ledger::secret::digest;
use model::{Code, Gone, Problem, Seq, SiteName};
use names::Tag;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{
    extract::{Call, QueryString, bytes, too_many_names},
    openapi::{Described, Operation},
    refusal::Refusal,
};

/// A header, since an address could not hold them all.
const TAGS: &str = "purgeboard-tags";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Address {
    site: Option<SiteName>,
    key: String,
    /// Of the page that it renders. For data, on a read: of the page that wants it.
    path: Option<String>,
    /// It is data that pages are rendered from.
    #[serde(default)]
    data: bool,
    /// For a write: the `Purgeboard-Fence` of the read before the render.
    fence: Option<Seq>,
    /// For a write: the seconds for which it is fresh. Left out: until it is busted.
    ttl: Option<u64>,
    /// For a write: the page's, to be shown in the console.
    status: Option<u16>,
}

impl Address {
    fn name(&self, headers: &HeaderMap) -> Result<EntryName<'_>, Problem> {
        let invalid = |cause: String| Code::InvalidRequest.because(cause, "Correct it and try again.");
        if self.path.as_ref().is_some_and(|path| !path.starts_with('/')) {
            return Err(invalid("The path does not start with a slash.".to_owned()));
        }
        let listed = || {
            let lines = headers.get_all(TAGS).iter();
            let tags = lines.flat_map(|line| line.as_bytes().split(|byte| *byte == b','));
            tags.map(<[u8]>::trim_ascii).filter(|tag| !tag.is_empty())
        };
        if listed().nth(limits::NAMES_PER_BUST).is_some() {
            return Err(too_many_names(TAGS));
        }
        let tags = listed().map(Tag::from_bytes).collect::<Result<_, _>>();
        let tags = tags.map_err(|why| invalid(format!("A tag cannot be used: {why}.")))?;
        Ok(EntryName { key: &self.key, path: self.path.as_deref(), is_data: self.data, tags })
    }
}

pub struct Upload(HeaderMap, Bytes);

impl<S: Sync> FromRequest<S> for Upload {
    type Rejection = Refusal;

    async fn from_request(mut request: Request, _: &S) -> Result<Self, Refusal> {
        Ok(Self(std::mem::take(request.headers_mut()), bytes(request).await?))
    }
}

pub struct Entry(Response);
pub struct Written(Response);

fn withdrawn(status: Gone) -> Response {
    (StatusCode::GONE, [("purgeboard-withdrawn", HeaderValue::from(u16::from(status)))]).into_response()
}

pub async fn read_entry(
    call: Call,
    QueryString(address): QueryString<Address>,
    headers: HeaderMap,
) -> Result<Entry, Refusal> {
    let site = call.replica.site_of_entries(&call.caller, address.site.as_ref())?;
    let (fence, read) = call.replica.gateway().read_entry(site, address.name(&headers)?);
    let key = headers.get(LEARNING_HEADER).and_then(|key| key.to_str().ok());
    let mut response = match read {
        EntryRead::Withdrawn(_)
            if key.is_some_and(|key| digest(&[key]) == digest(&[&call.replica.following.learning_key()])) =>
        {
            (StatusCode::NO_CONTENT, [(LEARNING_HEADER, "1")]).into_response()
        }
        EntryRead::Nothing => StatusCode::NO_CONTENT.into_response(),
        EntryRead::Withdrawn(status) => withdrawn(status),
        EntryRead::Found { body, etag, is_stale } => {
            let is_held = etag.as_ref().is_some_and(|etag| etag_matches(&headers, etag));
            let mut response =
                if is_held { StatusCode::NOT_MODIFIED.into_response() } else { body.into_response() };
            response.headers_mut().extend(etag.map(|etag| (header::ETAG, etag)));
            if is_stale {
                response.headers_mut().insert("purgeboard-stale", HeaderValue::from_static("1"));
            }
            response
        }
    };
    response.headers_mut().insert(FENCE_HEADER, fence.0.into());
    Ok(Entry(response))
}

pub async fn write_entry(
    call: Call,
    QueryString(address): QueryString<Address>,
    Upload(headers, body): Upload,
) -> Result<Written, Refusal> {
    let site = call.replica.site_of_entries(&call.caller, address.site.as_ref())?;
    let fence = address.fence.ok_or_else(|| {
        Code::InvalidRequest.because("The write has no fence.", "Pass that of the read before the render.")
    })?;
    let new = NewEntry {
        fence,
        status: address.status.and_then(|status| status.try_into().ok()).unwrap_or_default(),
        ttl: address.ttl.map_or(Duration::MAX, Duration::from_secs),
        etag: headers.get(header::ETAG).cloned(),
        body,
    };
    match call.replica.gateway().write_entry(site, address.name(&headers)?, new) {
        Ok(()) => Ok(Written(StatusCode::NO_CONTENT.into_response())),
        Err(EntryRefusal::Withdrawn(status)) => Ok(Written(withdrawn(status))),
        Err(EntryRefusal::Void) => Ok(Written(StatusCode::PRECONDITION_FAILED.into_response())),
        Err(EntryRefusal::TooLarge) => {
            let cause = format!(
                "The entry is over 16 MiB or a quarter of the store, or has over {} tags.",
                limits::TAGS_PER_PAGE
            );
            Err(Code::TooLarge.because(cause, "It is rendered for each request until it is smaller.").into())
        }
    }
}

impl IntoResponse for Entry {
    fn into_response(self) -> Response {
        self.0
    }
}

impl IntoResponse for Written {
    fn into_response(self) -> Response {
        self.0
    }
}

impl Described for HeaderMap {
    fn describe(operation: &mut Operation<'_>) {
        let about =
            "With commas between. On a write, the entry's. On a read, those of the page that wants the data.";
        operation.parameter("header", TAGS, false, json!({ "type": "string", "description": about }));
    }
}

impl Described for Upload {
    fn describe(operation: &mut Operation<'_>) {
        HeaderMap::describe(operation);
        operation.takes("application/octet-stream", json!({}));
    }
}

const WITHDRAWN: &str = "Its path is withdrawn, and answers with the status in `Purgeboard-Withdrawn`";

impl Described for Entry {
    fn describe(operation: &mut Operation<'_>) {
        for (status, meaning) in [
            ("200", "The entry, with the `ETag` that it was written with, and `Purgeboard-Stale` if it is"),
            ("204", "There is none"),
            ("304", "It is the one in `If-None-Match`"),
            ("410", WITHDRAWN),
        ] {
            operation.answers(status, meaning)["headers"]["Purgeboard-Fence"]["schema"] =
                json!({ "type": "integer" });
        }
    }
}

impl Described for Written {
    fn describe(operation: &mut Operation<'_>) {
        for (status, meaning) in
            [("204", "Stored"), ("410", WITHDRAWN), ("412", "A bust has passed its fence")]
        {
            operation.answers(status, meaning);
        }
    }
}

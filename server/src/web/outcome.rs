//! A command's outcome as a response.

use std::marker::PhantomData;

use axum::{
    Json,
    response::{IntoResponse, Response},
};
use control::commands::Outcome;
use http::{StatusCode, header};
use model::{Post, Preview, Receipt, Walk, WalkState};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use super::openapi::{Described, Operation};

/// `T` names what the command gives, for the OpenAPI document.
pub struct Executed<T>(Outcome, PhantomData<T>);

impl<T> From<Outcome> for Executed<T> {
    fn from(outcome: Outcome) -> Self {
        Self(outcome, PhantomData)
    }
}

#[derive(Serialize, JsonSchema)]
pub struct DryRun {
    dry_run: bool,
    #[serde(flatten)]
    preview: Box<Preview>,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum ReceiptOrDryRun {
    Receipt(Box<Receipt>),
    DryRun(DryRun),
}

#[derive(Serialize, JsonSchema)]
pub struct Secret {
    token: String,
}

impl<T> IntoResponse for Executed<T> {
    fn into_response(self) -> Response {
        let status = |is_done| if is_done { StatusCode::OK } else { StatusCode::ACCEPTED };
        match self.0 {
            Outcome::Receipt(receipt) => {
                let location = [(header::LOCATION, format!("/api/v1/busts/{}", receipt.id))];
                (status(receipt.state.is_confirmed()), location, Json(ReceiptOrDryRun::Receipt(receipt)))
                    .into_response()
            }
            Outcome::Preview(preview) => {
                Json(ReceiptOrDryRun::DryRun(DryRun { dry_run: true, preview })).into_response()
            }
            Outcome::Walk(walk) => {
                let location = [(header::LOCATION, format!("/api/v1/sitemap-walks/{}", walk.id))];
                (status(walk.state != WalkState::Running), location, Json(walk)).into_response()
            }
            Outcome::Post(post) => Json(post).into_response(),
            Outcome::Token(token) => (StatusCode::CREATED, Json(Secret { token })).into_response(),
            Outcome::Done => StatusCode::NO_CONTENT.into_response(),
        }
    }
}

macro_rules! gives {
    ($outcome:ty: $($status:literal $meaning:literal $($body:ty)?),+) => {
        impl Described for Executed<$outcome> {
            fn describe(operation: &mut Operation<'_>) {
                let key = json!({ "type": "string", "description": "A repeat within 24 hours returns the first outcome." });
                operation.parameter("header", "Idempotency-Key", false, key);
                $(operation.answers($status, $meaning); $(operation.answers_json::<$body>($status, $meaning);)?)+
            }
        }
    };
}

gives!(ReceiptOrDryRun: "200" "Confirmed, or a dry run" ReceiptOrDryRun, "202" "Recorded, and not yet confirmed" Receipt);
gives!(Receipt: "200" "Confirmed" Receipt, "202" "Recorded, and not yet confirmed" Receipt);
gives!(Walk: "200" "It has ended" Walk, "202" "It is running" Walk);
gives!(Post: "200" "Saved" Post);
gives!(Secret: "201" "Created. It is shown this once" Secret);
gives!((): "204" "Done");

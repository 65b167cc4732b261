//! The OpenAPI document. What a handler takes and gives is read from its signature.

use axum::{
    Json,
    handler::Handler,
    routing::{MethodFilter, MethodRouter, on},
};
use http::Method;
use model::Role;
use schemars::{JsonSchema, SchemaGenerator, generate::SchemaSettings};
use serde_json::{Value, json};

use super::{
    Web,
    extract::{Call, JsonBody, Named, QueryString},
    refusal::{ProblemBody, Refusal},
};

pub struct Operation<'a> {
    path: &'a str,
    json: Value,
    schemas: &'a mut SchemaGenerator,
}

impl Operation<'_> {
    pub fn parameter(&mut self, place: &str, name: &str, is_required: bool, mut schema: Value) {
        let mut parameter = json!({ "in": place, "name": name, "required": is_required });
        if let Some(description) = schema.as_object_mut().and_then(|schema| schema.remove("description")) {
            parameter["description"] = description;
        }
        parameter["schema"] = schema;
        if let Some(parameters) = self.json["parameters"].as_array_mut() {
            parameters.push(parameter);
        }
    }

    pub fn takes(&mut self, media_type: &str, schema: Value) {
        self.json["requestBody"]["content"][media_type]["schema"] = schema;
    }

    pub fn answers(&mut self, status: &str, meaning: &str) -> &mut Value {
        let response = &mut self.json["responses"][status];
        response["description"] = meaning.into();
        response
    }

    pub fn answers_json<T: JsonSchema>(&mut self, status: &str, meaning: &str) {
        let schema = self.schemas.subschema_for::<T>().into();
        self.answers(status, meaning)["content"]["application/json"]["schema"] = schema;
    }
}

/// An argument or the result of a handler.
pub trait Described {
    fn describe(operation: &mut Operation<'_>);
}

pub trait DescribedHandler<Arguments> {
    fn describe(operation: &mut Operation<'_>);
}

/// A handler, and what fills in its operation.
pub struct ApiHandler {
    pub route: MethodRouter<Web>,
    pub describe: fn(&mut Operation<'_>),
}

impl ApiHandler {
    pub fn new<T: 'static, Arguments, H>(method: MethodFilter, handler: H) -> Self
    where
        H: Handler<T, Web> + DescribedHandler<Arguments>,
    {
        Self { route: on(method, handler), describe: H::describe }
    }
}

macro_rules! handler_of {
    ($($argument:ident),+) => {
        impl<F, Answer, $($argument: Described),+> DescribedHandler<($($argument,)+)> for F
        where
            F: Fn($($argument),+) -> Answer,
            Answer: Future<Output: Described>,
        {
            fn describe(operation: &mut Operation<'_>) {
                operation.json["operationId"] = std::any::type_name::<F>().rsplit("::").next().into();
                $($argument::describe(operation);)+
                Answer::Output::describe(operation);
            }
        }
    };
}

handler_of!(A);
handler_of!(A, B);
handler_of!(A, B, C);
handler_of!(A, B, C, D);

impl Described for Call {
    fn describe(_: &mut Operation<'_>) {}
}

impl<T> Described for Named<T> {
    fn describe(operation: &mut Operation<'_>) {
        let name = operation.path.split(['{', '}']).nth(1).unwrap_or_default();
        operation.parameter("path", name, true, json!({ "type": "string" }));
    }
}

impl<T: JsonSchema> Described for QueryString<T> {
    fn describe(operation: &mut Operation<'_>) {
        let query = T::json_schema(operation.schemas).to_value();
        for (name, schema) in query["properties"].as_object().into_iter().flatten() {
            let is_required = query["required"].as_array().is_some_and(|names| names.contains(&json!(name)));
            operation.parameter("query", name, is_required, schema.clone());
        }
    }
}

impl<T: JsonSchema> Described for JsonBody<T> {
    fn describe(operation: &mut Operation<'_>) {
        let schema = operation.schemas.subschema_for::<T>().into();
        operation.takes("application/json", schema);
    }
}

impl<T: JsonSchema> Described for Json<T> {
    fn describe(operation: &mut Operation<'_>) {
        operation.answers_json::<T>("200", "OK");
    }
}

impl<T: Described> Described for Result<T, Refusal> {
    fn describe(operation: &mut Operation<'_>) {
        T::describe(operation);
        let schema = operation.schemas.subschema_for::<ProblemBody>().into();
        operation.answers("default", "Refused")["content"]["application/problem+json"]["schema"] = schema;
    }
}

/// One call of the API, as the table of endpoints has it.
pub struct Listed<'a> {
    pub method: &'a Method,
    pub path: &'a str,
    pub role: Role,
    pub summary: &'a str,
    pub describe: fn(&mut Operation<'_>),
}

pub fn document<'a>(calls: impl Iterator<Item = Listed<'a>>) -> Value {
    let settings = SchemaSettings::draft2020_12()
        .with(|settings| settings.definitions_path = "/components/schemas".into());
    let (mut schemas, mut paths) = (settings.into_generator(), json!({}));
    for Listed { method, path, role, summary, describe } in calls {
        let json =
            json!({ "summary": summary, "security": [{ "bearer": [Role::as_str(role)] }], "parameters": [] });
        let mut operation = Operation { path, json, schemas: &mut schemas };
        describe(&mut operation);
        paths[path][method.as_str().to_lowercase()] = operation.json;
    }
    json!({
        "openapi": "3.1.0",
        "info": { "title": "Purgeboard", "version": env!("CARGO_PKG_VERSION") },
        "paths": paths,
        "components": {
            "schemas": schemas.take_definitions(true),
            "securitySchemes": { "bearer": { "type": "http", "scheme": "bearer" } },
        },
    })
}

//! Everything that the console's port answers, and who may call it. Nothing is routed any other way.

use std::sync::LazyLock;

use app::paths;
use axum::{
    Json,
    handler::Handler,
    routing::{MethodFilter, MethodRouter, on},
};
use http::Method;
use model::{
    Action, CommandKind, Declaration,
    Role::{self, Admin, Operator, Viewer},
};
use serde_json::Value;

use super::{
    Web, api, assets, commands, entries, export, forms, health, live, metrics,
    openapi::{self, ApiHandler, DescribedHandler, Operation},
    pages, session,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Public,
    /// A bearer token with this role. A cookie does not count, so no other site can forge a call.
    Api(Role),
    /// A session or a bearer token with this role. It answers in HTML.
    Console(Role),
    /// As `Console`, for the browser half: it answers in JSON.
    ServerFunction(Role),
    /// As `ServerFunction`, and only from the console's own pages.
    Socket(Role),
}

/// A summary, and what fills in the rest of an operation in the OpenAPI document.
type Description = (&'static str, fn(&mut Operation<'_>));

pub struct Endpoint {
    pub method: Method,
    pub path: String,
    pub access: Access,
    pub(super) handler: MethodRouter<Web>,
    pub(super) description: Option<Description>,
}

impl Endpoint {
    /// Whether a replica in the gateway role answers it: checks, and what a cache handler calls.
    pub(super) fn is_on_gateways(&self) -> bool {
        ["/healthz", "/readyz", "/metrics", "/api/v1/entries"].contains(&self.path.as_str())
            || (self.method == Method::POST && self.path == "/api/v1/busts")
    }
}

fn filter(method: &Method) -> MethodFilter {
    method.clone().try_into().expect("the table holds standard methods")
}

fn endpoint<T: 'static>(
    method: Method,
    path: &str,
    access: Access,
    handler: impl Handler<T, Web>,
) -> Endpoint {
    Endpoint {
        handler: on(filter(&method), handler),
        method,
        path: path.to_owned(),
        access,
        description: None,
    }
}

fn call<T: 'static, Arguments, H>(
    method: Method,
    path: &str,
    role: Role,
    handler: H,
    summary: &'static str,
) -> Endpoint
where
    H: Handler<T, Web> + DescribedHandler<Arguments>,
{
    api_endpoint(ApiHandler::new(filter(&method), handler), method, path, role, summary)
}

fn api_endpoint(
    handler: ApiHandler,
    method: Method,
    path: &str,
    role: Role,
    summary: &'static str,
) -> Endpoint {
    Endpoint {
        method,
        path: format!("/api/v1{path}"),
        access: Access::Api(role),
        handler: handler.route,
        description: Some((summary, handler.describe)),
    }
}

fn command(kind: CommandKind) -> Endpoint {
    let Declaration { role, method, path, summary } = kind.declaration();
    let method = method.parse().expect("commands declare standard methods");
    api_endpoint(commands::api_handler(kind, filter(&method)), method, path, role, summary)
}

fn form(path: &str, role: Role, reader: forms::Reader) -> Endpoint {
    endpoint(Method::POST, path, Access::Console(role), move |call, request| {
        forms::submit(reader, call, request)
    })
}

async fn asset(uri: http::Uri) -> axum::response::Response {
    match assets::at(uri.path()) {
        Some(file) => file,
        None => super::refusal::not_found(uri).await,
    }
}

async fn describe_api() -> Json<&'static Value> {
    static DOCUMENT: LazyLock<Value> = LazyLock::new(|| {
        openapi::document(endpoints().iter().filter_map(|endpoint| {
            let (Some((summary, describe)), Access::Api(role)) = (endpoint.description, endpoint.access)
            else {
                return None;
            };
            Some(openapi::Listed { method: &endpoint.method, path: &endpoint.path, role, summary, describe })
        }))
    });
    Json(&DOCUMENT)
}

#[rustfmt::skip]
pub fn endpoints() -> Vec<Endpoint> {
    use Access::{Api, Console, Public, ServerFunction, Socket};
    const GET: Method = Method::GET;
    const PUT: Method = Method::PUT;
    const POST: Method = Method::POST;

    let mut table = vec![
        endpoint(GET,    "/healthz",                          Public,            health::alive),
        endpoint(GET,    "/readyz",                           Public,            health::ready),
        endpoint(GET,    "/metrics",                          Api(Viewer),       metrics::scrape),
        endpoint(GET,    "/api/v1/openapi.json",              Api(Viewer),       describe_api),
        endpoint(GET,    "/assets/{name}",                    Public,            asset),

        call(GET, "/busts",              Viewer,   api::receipts,        "List receipts, newest first"),
        call(GET, "/busts.csv",          Viewer,   export::csv,          "Export receipts as CSV"),
        call(GET, "/busts.jsonl",        Viewer,   export::json_lines,   "Export receipts as JSON Lines"),
        call(GET, "/busts/{id}",         Viewer,   api::receipt,         "Read a receipt"),
        call(GET, "/busts/{id}/trace",   Viewer,   api::trails,          "List a withdrawal's copies and mentions"),
        call(GET, "/search",             Viewer,   api::search,          "Search stored pages by text or link"),
        call(GET, "/tags",               Viewer,   api::tags,            "List stored tags"),
        call(GET, "/pages",              Viewer,   api::pages,           "List stored pages"),
        call(GET, "/inspection",         Viewer,   api::inspect,         "Explain a URL"),
        call(GET, "/routes",             Viewer,   api::routes,          "List routes in effect"),
        call(GET, "/posts",              Viewer,   api::posts,           "List posts"),
        call(GET, "/posts/{id}",         Viewer,   api::post,            "Read a post"),
        call(GET, "/outages",            Viewer,   api::outages,         "List outages"),
        call(GET, "/incidents/{id}",     Viewer,   api::incident,        "Read an incident"),
        call(GET, "/snapshots",          Viewer,   api::snapshots,       "List snapshots"),
        call(GET, "/sitemap-walks/{id}", Viewer,   api::walk,            "Read a walk"),
        call(GET, "/sitemaps",           Viewer,   api::sitemaps,        "List sitemaps"),
        call(GET, "/replicas",           Viewer,   api::replicas,        "List replicas"),
        call(GET, "/operators",          Admin,    api::operators,       "List operators"),
        call(GET, "/tokens",             Admin,    api::tokens,          "List tokens"),
        call(GET, "/entries",            Operator, entries::read_entry,  "Read a cache handler's entry"),
        call(PUT, "/entries",            Operator, entries::write_entry, "Write a cache handler's entry"),

        endpoint(GET,    paths::SIGN_IN,                      Public,            session::show_sign_in),
        endpoint(POST,   paths::SIGN_IN,                      Public,            session::sign_in),
        endpoint(POST,   paths::SIGN_OUT,                     Console(Viewer),   session::sign_out),
        endpoint(GET,    paths::LIVE,                         Socket(Viewer),    live::open),
        endpoint(GET,    paths::EXPORT_CSV,                   Console(Viewer),   export::csv),
        endpoint(GET,    paths::EXPORT_JSON_LINES,            Console(Viewer),   export::json_lines),
        form(paths::ACT, Action::least_role(), forms::Reader::Draft),
    ];
    for &kind in CommandKind::ALL {
        table.push(command(kind));
        if forms::has_own_form(kind) {
            table.push(form(&paths::form(kind), kind.least_role(), forms::Reader::Fields(kind)));
        }
    }
    // The console lists its own pages and server functions, so none can be left out here.
    for page in leptos_axum::generate_route_list(app::App) {
        table.push(endpoint(GET, page.path(), Console(Viewer), pages::render));
    }
    for (path, method) in leptos::server_fn::axum::server_fn_paths() {
        table.push(endpoint(method, path, ServerFunction(Viewer), pages::server_function));
    }
    table
}

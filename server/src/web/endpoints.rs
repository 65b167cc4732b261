//! Everything that the console's port answers, and who may call it. Nothing is routed any other way.

use app::paths;
use axum::{
    handler::Handler,
    routing::{MethodFilter, MethodRouter, on},
};
use http::Method;
use model::Role::{self, Admin, Operator, Viewer};

use super::{
    Web, api, assets, entries, export, forms, health, live, metrics,
    openapi::{self, DescribedHandler, Operation},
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

fn endpoint<T: 'static>(
    method: Method,
    path: &str,
    access: Access,
    handler: impl Handler<T, Web>,
) -> Endpoint {
    let filter = MethodFilter::try_from(method.clone()).expect("the table holds standard methods");
    Endpoint { method, path: path.to_owned(), access, handler: on(filter, handler), description: None }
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
    Endpoint {
        description: Some((summary, H::describe)),
        ..endpoint(method, &format!("/api/v1{path}"), Access::Api(role), handler)
    }
}

fn form(path: &str, role: Role, read: forms::Reader) -> Endpoint {
    endpoint(Method::POST, path, Access::Console(role), move |call, request| {
        forms::submit(read, call, request)
    })
}

#[rustfmt::skip]
pub fn endpoints() -> Vec<Endpoint> {
    use Access::{Api, Console, Public, ServerFunction, Socket};
    const GET: Method = Method::GET;
    const PUT: Method = Method::PUT;
    const POST: Method = Method::POST;
    const DELETE: Method = Method::DELETE;

    let mut table = vec![
        endpoint(GET,    "/healthz",                          Public,            health::alive),
        endpoint(GET,    "/readyz",                           Public,            health::ready),
        endpoint(GET,    "/metrics",                          Api(Viewer),       metrics::scrape),
        endpoint(GET,    openapi::PATH,                       Api(Viewer),       openapi::serve),
        endpoint(GET,    "/assets/{name}",                    Public,            assets::get),

        call(POST,   "/busts",                     Operator, api::bust,             "Purge or mark stale by tag, URL or prefix"),
        call(GET,    "/busts",                     Viewer,   api::receipts,         "List receipts, newest first"),
        call(GET,    "/busts.csv",                 Viewer,   export::csv,           "Export receipts as CSV"),
        call(GET,    "/busts.jsonl",               Viewer,   export::json_lines,    "Export receipts as JSON Lines"),
        call(GET,    "/busts/{id}",                Viewer,   api::receipt,          "Read a receipt"),
        call(POST,   "/busts/{id}/retries",        Operator, api::retry,            "Try failed deliveries again"),
        call(POST,   "/busts/{id}/waivers",        Operator, api::waive,            "Stop waiting for a target"),
        call(POST,   "/flushes",                   Operator, api::flush,            "Purge a whole site"),
        call(POST,   "/withdrawals",               Operator, api::withdraw,         "Withdraw a post or URLs"),
        call(DELETE, "/withdrawals/{id}",          Operator, api::restore,          "End a withdrawal"),
        call(GET,    "/tags",                      Viewer,   api::tags,             "List stored tags"),
        call(GET,    "/pages",                     Viewer,   api::pages,            "List stored pages"),
        call(GET,    "/inspection",                Viewer,   api::inspect,          "Explain a URL"),
        call(GET,    "/routes",                    Viewer,   api::routes,           "List routes in effect"),
        call(GET,    "/posts",                     Viewer,   api::posts,            "List posts"),
        call(GET,    "/posts/{id}",                Viewer,   api::post,             "Read a post"),
        call(PUT,    "/posts/{id}",                Operator, api::save_post,        "Register a post"),
        call(DELETE, "/posts/{id}",                Operator, api::delete_post,      "Forget a post"),
        call(GET,    "/outages",                   Viewer,   api::outages,          "List outages"),
        call(GET,    "/incidents/{id}",            Viewer,   api::incident,         "Read an incident"),
        call(POST,   "/incidents/{id}/notes",      Operator, api::add_note,         "Add a note to an incident"),
        call(GET,    "/snapshots",                 Viewer,   api::snapshots,        "List snapshots"),
        call(POST,   "/snapshots/{name}/rebuilds", Operator, api::rebuild_snapshot, "Build a snapshot again"),
        call(POST,   "/sitemap-walks",             Operator, api::start_walk,       "Walk a sitemap"),
        call(GET,    "/sitemap-walks/{id}",        Viewer,   api::walk,             "Read a walk"),
        call(DELETE, "/sitemap-walks/{id}",        Operator, api::cancel_walk,      "Cancel a walk"),
        call(GET,    "/sitemaps",                  Viewer,   api::sitemaps,         "List sitemaps"),
        call(POST,   "/sitemaps/walks",            Operator, api::walk_all,         "Walk every sitemap"),
        call(POST,   "/sitemaps/{id}/removals",    Operator, api::approve_removals, "Purge URLs that left a sitemap"),
        call(DELETE, "/sitemaps/{id}",             Operator, api::delete_sitemap,   "Forget a sitemap"),
        call(GET,    "/replicas",                  Viewer,   api::replicas,         "List replicas"),
        call(DELETE, "/replicas/{id}",             Operator, api::attest_stopped,   "Attest that a replica is stopped"),
        call(GET,    "/operators",                 Admin,    api::operators,        "List operators"),
        call(POST,   "/operators",                 Admin,    api::add_operator,     "Add an operator"),
        call(PUT,    "/operators/{name}/role",     Admin,    api::set_role,         "Set an operator's role"),
        call(PUT,    "/operators/{name}/password", Admin,    api::set_password,     "Set an operator's password"),
        call(DELETE, "/operators/{name}",          Admin,    api::remove_operator,  "Remove an operator"),
        call(GET,    "/tokens",                    Admin,    api::tokens,           "List tokens"),
        call(POST,   "/tokens",                    Admin,    api::create_token,     "Create a token"),
        call(DELETE, "/tokens/{name}",             Admin,    api::revoke_token,     "Revoke a token"),
        call(GET,    "/entries",                   Operator, entries::read_entry,   "Read a cache handler's entry"),
        call(PUT,    "/entries",                   Operator, entries::write_entry,  "Write a cache handler's entry"),

        endpoint(GET,    paths::SIGN_IN,                      Public,            session::show_sign_in),
        endpoint(POST,   paths::SIGN_IN,                      Public,            session::sign_in),
        endpoint(POST,   paths::SIGN_OUT,                     Console(Viewer),   session::sign_out),
        endpoint(GET,    paths::LIVE,                         Socket(Viewer),    live::open),
        endpoint(GET,    paths::EXPORT_CSV,                   Console(Viewer),   export::csv),
        endpoint(GET,    paths::EXPORT_JSON_LINES,            Console(Viewer),   export::json_lines),
        form(paths::ADD_NOTE,             Operator, forms::add_note),
        form(paths::ACT,                  Operator, forms::act),
        form(paths::RETRY,                Operator, forms::retry),
        form(paths::WAIVE,                Operator, forms::waive),
        form(paths::REBUILD,              Operator, forms::rebuild),
        form(paths::WALK,                 Operator, forms::walk),
        form(paths::WALK_ALL,             Operator, forms::walk_all),
        form(paths::CANCEL_WALK,          Operator, forms::cancel_walk),
        form(paths::APPROVE_REMOVALS,     Operator, forms::approve_removals),
        form(paths::DELETE_SITEMAP,       Operator, forms::delete_sitemap),
        form(paths::ATTEST_STOPPED,       Operator, forms::attest_stopped),
        // Anyone may set their own password; the command asks for an admin to set another's.
        form(paths::SET_PASSWORD,         Viewer,   forms::set_password),
        form(paths::ADD_OPERATOR,         Admin,    forms::add_operator),
        form(paths::SET_ROLE,             Admin,    forms::set_role),
        form(paths::REMOVE_OPERATOR,      Admin,    forms::remove_operator),
        form(paths::CREATE_TOKEN,         Admin,    forms::create_token),
        form(paths::REVOKE_TOKEN,         Admin,    forms::revoke_token),
    ];
    // The console lists its own pages and server functions, so none can be left out here.
    for page in leptos_axum::generate_route_list(app::App) {
        table.push(endpoint(GET, page.path(), Console(Viewer), pages::render));
    }
    for (path, method) in leptos::server_fn::axum::server_fn_paths() {
        table.push(endpoint(method, path, ServerFunction(Viewer), pages::server_function));
    }
    table
}

//! Everything that the console's port answers, and who may call it. Nothing is routed any other way.

use app::paths;
use axum::{
    handler::Handler,
    routing::{MethodFilter, MethodRouter, on},
};
use http::Method;
use model::Role::{self, Admin, Operator, Viewer};

use super::{Web, api, assets, export, forms, health, live, pages, session};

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

pub struct Endpoint {
    pub method: Method,
    pub path: String,
    pub access: Access,
    pub(super) handler: MethodRouter<Web>,
}

impl Endpoint {
    /// Whether a replica in the gateway role answers it.
    pub(super) fn is_on_gateways(&self) -> bool {
        ["/healthz", "/readyz", "/metrics"].contains(&self.path.as_str())
    }
}

fn endpoint<T: 'static>(
    method: Method,
    path: &str,
    access: Access,
    handler: impl Handler<T, Web>,
) -> Endpoint {
    let filter = MethodFilter::try_from(method.clone()).expect("the table holds standard methods");
    Endpoint { method, path: path.to_owned(), access, handler: on(filter, handler) }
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
        endpoint(GET,    "/metrics",                          Api(Viewer),       health::metrics),
        endpoint(GET,    "/assets/{name}",                    Public,            assets::get),

        endpoint(POST,   "/api/v1/busts",                     Api(Operator),     api::bust),
        endpoint(GET,    "/api/v1/busts",                     Api(Viewer),       api::receipts),
        endpoint(GET,    "/api/v1/busts.csv",                 Api(Viewer),       export::csv),
        endpoint(GET,    "/api/v1/busts.jsonl",               Api(Viewer),       export::json_lines),
        endpoint(GET,    "/api/v1/busts/{id}",                Api(Viewer),       api::receipt),
        endpoint(POST,   "/api/v1/busts/{id}/retries",        Api(Operator),     api::retry),
        endpoint(POST,   "/api/v1/busts/{id}/waivers",        Api(Operator),     api::waive),
        endpoint(POST,   "/api/v1/flushes",                   Api(Operator),     api::flush),
        endpoint(POST,   "/api/v1/withdrawals",               Api(Operator),     api::withdraw),
        endpoint(DELETE, "/api/v1/withdrawals/{id}",          Api(Operator),     api::restore),
        endpoint(GET,    "/api/v1/tags",                      Api(Viewer),       api::tags),
        endpoint(GET,    "/api/v1/pages",                     Api(Viewer),       api::pages),
        endpoint(GET,    "/api/v1/inspection",                Api(Viewer),       api::inspect),
        endpoint(GET,    "/api/v1/routes",                    Api(Viewer),       api::routes),
        endpoint(GET,    "/api/v1/posts",                     Api(Viewer),       api::posts),
        endpoint(GET,    "/api/v1/posts/{id}",                Api(Viewer),       api::post),
        endpoint(PUT,    "/api/v1/posts/{id}",                Api(Operator),     api::save_post),
        endpoint(DELETE, "/api/v1/posts/{id}",                Api(Operator),     api::delete_post),
        endpoint(GET,    "/api/v1/outages",                   Api(Viewer),       api::outages),
        endpoint(GET,    "/api/v1/incidents/{id}",            Api(Viewer),       api::incident),
        endpoint(POST,   "/api/v1/incidents/{id}/notes",      Api(Operator),     api::add_note),
        endpoint(GET,    "/api/v1/snapshots",                 Api(Viewer),       api::snapshots),
        endpoint(POST,   "/api/v1/snapshots/{name}/rebuilds", Api(Operator),     api::rebuild_snapshot),
        endpoint(POST,   "/api/v1/sitemap-walks",             Api(Operator),     api::start_walk),
        endpoint(GET,    "/api/v1/sitemap-walks/{id}",        Api(Viewer),       api::walk),
        endpoint(DELETE, "/api/v1/sitemap-walks/{id}",        Api(Operator),     api::cancel_walk),
        endpoint(GET,    "/api/v1/sitemaps",                  Api(Viewer),       api::sitemaps),
        endpoint(POST,   "/api/v1/sitemaps/walks",            Api(Operator),     api::walk_all),
        endpoint(POST,   "/api/v1/sitemaps/{id}/removals",    Api(Operator),     api::approve_removals),
        endpoint(DELETE, "/api/v1/sitemaps/{id}",             Api(Operator),     api::delete_sitemap),
        endpoint(GET,    "/api/v1/replicas",                  Api(Viewer),       api::replicas),
        endpoint(DELETE, "/api/v1/replicas/{id}",             Api(Operator),     api::attest_stopped),
        endpoint(GET,    "/api/v1/operators",                 Api(Admin),        api::operators),
        endpoint(POST,   "/api/v1/operators",                 Api(Admin),        api::add_operator),
        endpoint(PUT,    "/api/v1/operators/{name}/role",     Api(Admin),        api::set_role),
        endpoint(PUT,    "/api/v1/operators/{name}/password", Api(Admin),        api::set_password),
        endpoint(DELETE, "/api/v1/operators/{name}",          Api(Admin),        api::remove_operator),
        endpoint(GET,    "/api/v1/tokens",                    Api(Admin),        api::tokens),
        endpoint(POST,   "/api/v1/tokens",                    Api(Admin),        api::create_token),
        endpoint(DELETE, "/api/v1/tokens/{name}",             Api(Admin),        api::revoke_token),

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

//! The table of endpoints drives these tests, so a new endpoint is covered as soon as it is routed.

use kit::Server;
use model::Role;
use purgeboard::{Access, endpoints};
use reqwest::RequestBuilder;
use serde_json::{Value, json};

use crate::process::*;

const PASSWORD: &str = "a long enough password";

async fn token(server: &Process, token: Value) -> String {
    server.api("POST", "/tokens", token).await["token"].as_str().unwrap().to_owned()
}

/// Adds an operator named after a role, and returns the `Set-Cookie` of their sign-in.
async fn sign_in(server: &Process, role: Role, next: &str) -> reqwest::Response {
    server
        .api_as(
            ADMIN_TOKEN,
            "POST",
            "/operators",
            json!({ "name": role, "role": role, "password": PASSWORD }),
        )
        .await;
    let form = serde_html_form::to_string([("name", role.as_str()), ("password", PASSWORD), ("next", next)])
        .unwrap();
    server.request("POST", "/sign-in").body(form).send().await.unwrap()
}

async fn session(server: &Process, role: Role) -> String {
    sign_in(server, role, "").await.headers()["set-cookie"]
        .to_str()
        .unwrap()
        .split(';')
        .next()
        .unwrap()
        .to_owned()
}

async fn status(request: RequestBuilder) -> u16 {
    let answer = request.send().await.unwrap();
    let leads_to_sign_in =
        answer.headers().get("location").is_some_and(|to| to.as_bytes().starts_with(b"/sign-in"));
    if leads_to_sign_in && answer.url().path() != "/console/sign-out" {
        401
    } else {
        answer.status().as_u16()
    }
}

#[tokio::test]
async fn every_endpoint_refuses_the_wrong_caller_and_admits_the_right_one() {
    let (home, origin) = (Home::new(), Server::origin().await);
    let server = home.serve(&["--origin", &origin.url()]);
    let mut callers = Vec::new();
    for &role in Role::ALL {
        callers.push((
            role,
            token(&server, json!({ "name": role, "role": role })).await,
            session(&server, role).await,
        ));
    }
    let revoked = token(&server, json!({ "name": "revoked", "role": "admin" })).await;
    server.api("DELETE", "/tokens/revoked", Value::Null).await;

    let mut public = Vec::new();
    for endpoint in endpoints() {
        let path = endpoint.path.replace("{id}", "none").replace("{name}", "none");
        let name = format!("{} {}", endpoint.method, endpoint.path);
        let request = || server.request(endpoint.method.as_str(), &path).body("{\"unknown\": ");
        let (needed, takes_session) = match endpoint.access {
            Access::Public => {
                public.push(name);
                continue;
            }
            Access::Api(role) => (role, false),
            Access::Console(role) | Access::ServerFunction(role) | Access::Socket(role) => (role, true),
        };
        let with_session =
            |cookie: &str| request().header("cookie", cookie).header("origin", &server.console);
        for stranger in [
            request(),
            request().bearer_auth("wrong"),
            request().bearer_auth(&revoked),
            with_session("purgeboard_session=x"),
        ] {
            let status = status(stranger).await;
            assert!(status == 401 || (status == 303 && path == "/console/sign-out"), "{name}: {status}");
        }
        for (role, token, cookie) in &callers {
            // The Access page is let through as any page is, and then its view asks for an admin.
            let may = *role >= needed && (path != "/access" || *role == Role::Admin);
            let by_token = status(request().bearer_auth(token)).await;
            assert!(
                if may { by_token != 401 && by_token != 403 } else { by_token == 403 },
                "{name} as {role}: {by_token}"
            );
            if !takes_session {
                assert_eq!(status(with_session(cookie)).await, 401, "{name}");
            } else if path != "/console/sign-out" {
                assert_eq!(status(with_session(cookie)).await, by_token, "{name} as {role}");
            }
            if takes_session && (!endpoint.method.is_safe() || matches!(endpoint.access, Access::Socket(_))) {
                for (header, from) in
                    [("origin", server.site.as_str()), ("sec-fetch-site", "same-site"), ("x-neither", "1")]
                {
                    assert_eq!(
                        status(request().header("cookie", cookie).header(header, from)).await,
                        403,
                        "{name} by {header}"
                    );
                }
            }
        }
    }
    assert_eq!(
        public,
        ["GET /healthz", "GET /readyz", "GET /assets/{name}", "GET /sign-in", "POST /sign-in"]
    );
    assert!(endpoints().iter().any(|endpoint| matches!(endpoint.access, Access::ServerFunction(_))));
    assert_eq!(server.list("/busts").await.len(), 0);

    let read_access = server
        .request("POST", "/console/read")
        .bearer_auth(&callers[1].1)
        .json(&json!({ "query": { "Access": {} } }));
    assert_eq!(read_access.send().await.unwrap().json::<Value>().await.unwrap()["Err"]["code"], "forbidden");
}

#[tokio::test]
async fn a_token_for_one_site_neither_sees_nor_touches_another() {
    let (home, origin) = (Home::new(), Server::origin().await);
    let site = |name: &str| {
        format!("[[site]]\nname = '{name}'\norigin = '{}'\nhosts = ['{name}.test']\n", origin.url())
    };
    home.write("purgeboard.toml", &(site("mine") + &site("other")));
    let server = home.serve(&["--config", "purgeboard.toml"]);
    let token = token(&server, json!({ "name": "cms", "role": "operator", "site": "mine" })).await;
    let theirs = server.bust("/withdrawals", json!({ "site": "other", "urls": ["/their-secret"] })).await;
    let theirs = theirs["id"].as_str().unwrap();

    for (method, path, body, status) in [
        ("POST", "/flushes", json!({ "site": "other" }), 403),
        ("PUT", "/posts/a", json!({ "site": "other", "title": "t", "urls": ["/a"] }), 403),
        ("GET", "/pages?site=other", Value::Null, 403),
        ("GET", "/busts?site=other", Value::Null, 403),
        ("GET", &format!("/busts/{theirs}"), Value::Null, 404),
        ("DELETE", &format!("/withdrawals/{theirs}"), Value::Null, 404),
        ("DELETE", "/replicas/any", Value::Null, 403),
    ] {
        assert_eq!(server.api_as(&token, method, path, body).await.0, status, "{method} {path}");
    }
    assert_eq!(server.api_as(&token, "POST", "/flushes", Value::Null).await.1["site"], "mine");
    assert_eq!(
        server.api_as(ADMIN_TOKEN, "POST", "/flushes", Value::Null).await.1["fix"],
        "Set `site` to one of: mine, other."
    );
    for page in ["/", "/busts", "/posts", "/outages", "/snapshots"] {
        let html =
            server.request("GET", page).bearer_auth(&token).send().await.unwrap().text().await.unwrap();
        assert!(
            html.contains("mine") && !html.contains("their-secret") && !html.contains("of other"),
            "{page}"
        );
    }
}

#[tokio::test]
async fn a_sign_in_sets_a_guarded_cookie_and_leads_to_no_other_site() {
    let (home, origin) = (Home::new(), Server::origin().await);
    let server = home.serve(&["--origin", &origin.url()]);
    for (next, location) in [
        ("/busts?tag=a", "/busts?tag=a"),
        ("//other.test", "/"),
        ("/\\other.test", "/"),
        ("/\t/other.test", "/"),
    ] {
        let answer = sign_in(&server, Role::Viewer, next).await;
        assert_eq!(answer.headers()["location"], location);
        assert!(
            answer.headers()["set-cookie"].to_str().unwrap().ends_with("; HttpOnly; SameSite=Lax; Path=/")
        );
    }
    let page = server.request("GET", "/").bearer_auth(ADMIN_TOKEN).send().await.unwrap();
    let policy = page.headers()["content-security-policy"].to_str().unwrap();
    assert!(
        policy.starts_with("default-src 'none'")
            && policy.contains("script-src 'nonce-")
            && !policy.contains("unsafe-inline")
    );
}

#[tokio::test]
async fn with_no_token_the_only_way_in_is_the_printed_link() {
    let (home, origin) = (Home::new(), Server::origin().await);
    let mut command = home.command(&["serve", "--origin", &origin.url()]);
    command.env("PURGEBOARD_ADMIN_TOKEN", "");
    let server = home.start(command);
    assert_eq!(status(server.request("GET", "/api/v1/tags").header("authorization", "Bearer  ")).await, 401);
    let link = server.link.as_ref().unwrap();
    assert_eq!(status(server.client.head(link)).await, 200);
    assert_eq!([status(server.client.get(link)).await, status(server.client.get(link)).await], [303, 401]);

    let (_, printed) = home.run(&["sign-in-link", "--console", server.console.trim_start_matches("http://")]);
    assert_eq!(status(server.client.get(printed.trim())).await, 303);
}

use std::net::IpAddr;

use control::{access::issue_sign_in_link, commands::Outcome};
use kit::Engine;
use model::*;

use crate::world::*;

const PASSWORD: &str = "a long enough password";
const HERE: IpAddr = IpAddr::V4(std::net::Ipv4Addr::LOCALHOST);

fn add(name: &str, role: Role, password: &str) -> Command {
    Command::AddOperator(NewOperator { name: name.into(), role, password: Password(password.into()) })
}

async fn no_secret_is_stored_as_it_is(engine: Engine) {
    let world = World::new(engine).await;
    let replica = world.start("one").await;
    replica.execute_as(&admin(), add("editor", Role::Operator, PASSWORD), Some("1")).await.unwrap();
    let session = replica.0.guard.sign_in("editor", Password(PASSWORD.into()), HERE).await.unwrap();
    let create = Command::CreateToken(NewToken { name: "ci".into(), role: Role::Viewer, site: None });
    let Ok(Outcome::Token(token)) = replica.execute_as(&admin(), create.clone(), Some("2")).await else {
        panic!()
    };
    assert_eq!(replica.execute_as(&admin(), create, Some("2")).await.unwrap_err().code, Code::Conflict);

    let texts =
        "SELECT body FROM events UNION ALL SELECT outcome FROM outcomes UNION ALL SELECT digest FROM tokens
                 UNION ALL SELECT digest FROM passes UNION ALL SELECT password_hash FROM operators";
    let stored = sqlx::query_scalar::<_, String>(texts).fetch_all(&world.sql().await).await.unwrap().concat();
    assert!(stored.contains("$argon2id$"));
    assert!([PASSWORD, &session, &token].iter().all(|secret| !stored.contains(secret)));
    assert_eq!(
        replica.0.guard.caller_of_token(&token).await.unwrap(),
        Some(caller("token:ci", Role::Viewer))
    );
    assert_eq!(replica.0.guard.caller_of_token(&session).await.unwrap(), None);
}

async fn guessing_is_throttled_and_leaves_one_event(engine: Engine) {
    let world = World::new(engine).await;
    let replica = world.start("one").await;
    replica.execute(add("editor", Role::Operator, PASSWORD)).await;
    let guess = || replica.0.guard.sign_in("editor", Password("wrong".into()), HERE);
    let guesses = futures_util::future::join_all((0..40).map(|_| guess())).await;
    let codes: Vec<_> = guesses.into_iter().map(|guess| Problem::from(guess.unwrap_err()).code).collect();
    assert_eq!(codes.iter().filter(|code| **code == Code::Unauthenticated).count(), 10);
    assert_eq!(codes[39], Code::Throttled);
    replica.stop().await;
    let history = world.start("one").await.0.guard.access(&admin()).await.unwrap().history;
    assert_eq!(
        history.into_iter().map(|entry| entry.what).collect::<Vec<_>>(),
        ["Failed sign-ins in one minute: 40", "Added editor as operator"]
    );
}

async fn a_new_password_needs_the_old_one_and_ends_every_session(engine: Engine) {
    let world = World::new(engine).await;
    let replica = world.start("one").await;
    assert_eq!(replica.refusal(add("editor", Role::Viewer, "too short")).await, Code::InvalidRequest);
    replica.execute(add("editor", Role::Viewer, PASSWORD)).await;
    replica.execute(add("other", Role::Viewer, PASSWORD)).await;
    let session = replica.0.guard.sign_in(" Editor", Password(PASSWORD.into()), HERE).await.unwrap();
    let editor = replica.0.guard.caller_of_session(&session).await.unwrap().unwrap();
    let change = async |name: &str, current: &str| {
        let new = NewPassword {
            name: name.into(),
            password: Password("another long password".into()),
            current: Some(Password(current.into())),
        };
        replica
            .execute_as(&editor, Command::SetPassword(new), None)
            .await
            .map(drop)
            .map_err(|problem| problem.code)
    };
    assert_eq!(change("other", PASSWORD).await, Err(Code::Forbidden));
    assert_eq!(change("editor", "wrong").await, Err(Code::Forbidden));
    assert_eq!(change("editor", PASSWORD).await, Ok(()));
    assert_eq!(replica.0.guard.caller_of_session(&session).await.unwrap(), None);
}

async fn the_first_admin_comes_in_by_a_link_that_works_once(engine: Engine) {
    let world = World::new(engine).await;
    let replica = world.start("one").await;
    let link = replica.0.guard.first_sign_in_link().await.unwrap().unwrap();
    assert!(
        replica.0.guard.sign_in("admin", Password(String::new()), HERE).await.is_err(),
        "there is no default password"
    );
    assert_eq!(replica.0.guard.caller_of_session(&link).await.unwrap(), None);
    let session = replica.0.guard.sign_in_by_link(link.clone(), HERE).await.unwrap();
    assert_eq!(
        replica.0.guard.caller_of_session(&session).await.unwrap(),
        Some(caller("admin", Role::Admin))
    );
    assert!(replica.0.guard.sign_in_by_link(link, HERE).await.is_err());

    assert_eq!(replica.refusal(Command::RemoveOperator { name: "admin".into() }).await, Code::Conflict);
    assert_eq!(
        replica.refusal(Command::SetRole { name: "admin".into(), role: Role::Viewer }).await,
        Code::Conflict
    );
    replica.execute(add("second", Role::Admin, PASSWORD)).await;
    assert_eq!(replica.0.guard.first_sign_in_link().await.unwrap(), None);

    let way_back = issue_sign_in_link(&world.database.parse().unwrap(), Some("second".into())).await.unwrap();
    replica.0.guard.sign_in_by_link(way_back, HERE).await.unwrap();
    assert!(!replica.0.guard.account(&caller("second", Role::Admin)).await.unwrap().has_password);
}

kit::on_both_databases!(
    no_secret_is_stored_as_it_is,
    guessing_is_throttled_and_leaves_one_event,
    a_new_password_needs_the_old_one_and_ends_every_session,
    the_first_admin_comes_in_by_a_link_that_works_once,
);

use futures_util::future::join_all;
use kit::Engine;
use model::{Code, Command, NewBust};

use crate::world::*;

async fn purges_that_share_a_round_each_have_their_own_outcome(engine: Engine) {
    let world = World::new(engine).await;
    let (node, admin) = (world.start("one").await, admin());
    let orders = [
        (purge("a"), Some("same")),
        (Command::Bust(NewBust::default()), None),
        (purge("a"), Some("same")),
        (purge("b"), Some("same")),
        (purge("quote\"and\\u0000"), None),
    ];
    let outcomes = join_all(orders.map(|(command, key)| node.execute_as(&admin, command, key))).await;
    let [first, empty, repeat, reused, odd] = <[_; 5]>::try_from(outcomes)
        .unwrap()
        .map(|outcome| outcome.map(receipt_of).map_err(|problem| problem.code));
    assert_eq!(first.unwrap().id, repeat.unwrap().id);
    assert_eq!((empty.unwrap_err(), reused.unwrap_err()), (Code::EmptySelection, Code::IdempotencyKeyReused));
    assert_eq!((odd.unwrap().tags, world.count("busts").await), (strings(&["quote\"and\\u0000"]), 2));
}

kit::on_both_databases!(purges_that_share_a_round_each_have_their_own_outcome);

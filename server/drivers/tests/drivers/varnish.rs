use isr::Rules;
use kit::{Reply, vendors::Purge};
use model::Layer;

use crate::rig::*;

#[tokio::test]
async fn each_dialect_has_its_method_and_its_header() {
    for (dialect, method, header) in [("purge", "PURGE", "xkey"), ("purgekeys", "PURGEKEYS", "xkey-purge")] {
        let rig = Rig::new("varnish", Layer::Upstream, &[("dialect", dialect)]).await;
        rig.deliver(&rig.plan(&notice(&["a", "b"], &[], &[]))).await;
        let call = rig.api.request(1).await;
        assert_eq!((call.method.as_str(), call.header(header)), (method, "a b"));
    }
}

#[tokio::test]
async fn an_upstream_is_purged_under_the_host_that_it_was_asked_for() {
    let rig = Rig::new("varnish", Layer::Upstream, &[]).await;
    let plan = rig.target.plan(&notice(&[], &["/a"], &[]), &Rules { keep_host: false, ..rules() });
    assert_eq!(rig.deliver(&plan).await, [Purge::Url("origin.test/a".into())]);
}

#[tokio::test]
async fn a_purge_that_the_site_answered_is_refused() {
    let rig = Rig::new("varnish", Layer::Edge, &[]).await;
    for members in ["Purgeboard; fwd=method", "Origin; fwd=method, Purgeboard; fwd=method"] {
        rig.api.script(move |_| Reply::new(200, "").with("cache-status", members));
        assert!(rig.send_one_tag().await.unwrap_err().is_refusal, "{members}");
    }
}

#[tokio::test]
async fn an_edge_is_probed_where_it_is_purged() {
    let rig = Rig::new("varnish", Layer::Edge, &[]).await;
    assert_eq!(rig.target.probe_address().unwrap().port(), Some(rig.api.port));
}

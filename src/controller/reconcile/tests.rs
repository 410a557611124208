use serde_json::{Value, json};

use super::*;
use crate::{
    cluster::fake::{FakeServer, soon},
    controller::fixtures::{context, item, owner, source_json},
};

/// The input for a SecretSource whose last reconcile left leases to revoke.
fn input(object: &Value) -> Input {
    let source = SourceObject::from(item(object));
    let leases = Some(Box::new(Leases { uid: source.uid.clone(), revocations: Vec::new() }));
    Input {
        owner: owner("web"),
        part: Part::Whole,
        spec: source.spec(),
        source,
        reads: Reads { objects: BTreeSet::new(), strays: Vec::new(), absent: Vec::new(), state_was_deleted: false },
        previous: Vec::new(),
        rivals: Vec::new(),
        allowance: Allowance::SMALL,
        is_refused: false,
        memory: Memory { leases, ..Memory::default() },
    }
}

#[tokio::test]
async fn a_source_that_is_being_deleted_ends_without_a_request_and_keeps_its_leases_for_the_cleanup() {
    let (server, cluster) = FakeServer::start();
    let mut object = source_json("web", "5");
    object["metadata"]["deletionTimestamp"] = json!("2030-01-01T00:00:00Z");
    let finished = soon(run(&context(cluster), input(&object), Replies::default(), Situation::Calm)).await;
    assert_eq!(finished.end, End::Deleting);
    assert!(finished.learnt.memory.leases.is_some() && finished.learnt.dependencies.is_none());
    assert!(!server.has_requests());
}

#[tokio::test]
async fn a_state_that_was_collected_with_its_source_is_not_made_again_and_its_leases_are_kept_for_the_cleanup() {
    let (mut server, cluster) = FakeServer::start();
    let state =
        Dependency { object: owner("web").state_secret(), version: Some("4".into()), owned: None, is_source: false };
    let (context, input) = (context(cluster), Input { previous: vec![state], ..input(&source_json("web", "5")) });
    let serve = async {
        for object in ["secrets/web-secretsource-state", "secretsources/web"] {
            let read = server.next().await;
            assert!(read.line().starts_with("GET ") && read.line().ends_with(object), "{}", read.line());
            read.reply(404, &json!({}));
        }
    };
    let (finished, ()) = tokio::join!(soon(run(&context, input, Replies::default(), Situation::Calm)), serve);
    assert_eq!(finished.end, End::Interrupted);
    assert!(finished.learnt.memory.leases.is_some() && !server.has_requests());
}

#[tokio::test]
async fn an_outage_interrupts_a_reconcile_and_loses_nothing() {
    let (mut server, cluster) = FakeServer::start();
    let context = context(cluster);
    let reconcile = run(&context, input(&source_json("web", "5")), Replies::default(), Situation::Calm);
    let (finished, ()) = tokio::join!(soon(reconcile), async { server.next().await.reply(503, &json!({})) });
    assert_eq!(finished.end, End::Interrupted);
    assert!(finished.learnt.memory.leases.is_some() && finished.learnt.memory.spec_check.is_some());
}

#[tokio::test]
async fn an_invalid_spec_is_reported_without_reading_anything() {
    let (mut server, cluster) = FakeServer::start();
    let (context, mut object) = (context(cluster), source_json("web", "5"));
    object["spec"]["sources"] = json!({});
    let serve = async {
        let status = server.next().await;
        assert_eq!(status.line(), "PATCH /apis/secretsource.dev/v1/namespaces/apps/secretsources/web/status");
        assert_eq!(status.body[1]["value"]["conditions"][0]["reason"], "InvalidSpec");
        status.reply(200, &json!({"metadata": {"resourceVersion": "6"}}));
        let event = server.next().await;
        assert_eq!(event.line(), "POST /apis/events.k8s.io/v1/namespaces/apps/events");
        event.reply(201, &json!({}));
    };
    let (finished, ()) = tokio::join!(soon(run(&context, input(&object), Replies::default(), Situation::Calm)), serve);
    assert_eq!(finished.end, End::Settled);
    assert_eq!(&*finished.learnt.source.unwrap().version, "6");
}

#[tokio::test]
async fn an_abridged_source_for_which_there_is_room_again_is_read_and_handed_to_the_next_reconcile() {
    let (mut server, cluster) = FakeServer::start();
    let (context, object) = (context(cluster), source_json("web", "5"));
    let input = Input { source: SourceObject::from(item(&object)).abridged(), ..input(&object) };
    let serve = async { server.next().await.reply(200, &object) };
    let (finished, ()) = tokio::join!(soon(run(&context, input, Replies::default(), Situation::Calm)), serve);
    assert_eq!(finished.end, End::Reloaded);
    assert!(!finished.learnt.source.unwrap().is_abridged());
    assert!(finished.learnt.memory.leases.is_some() && !server.has_requests());
}

//! `secretsource rotate`

use std::{process::ExitCode, time::Duration};

use jiff::Timestamp;
use tokio::time::{Instant, sleep, timeout};

use super::{
    ClusterArgs, Error, WrongCall, block_on,
    output::{GOOD, inert, paint, say},
    remote::{Remote, Seen},
    status::step,
};
use crate::{
    api::{annotations::*, *},
    material,
};

const POLL: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub struct Args {
    /// The SecretSource.
    #[arg(value_parser = super::object_name)]
    name: String,
    /// Default: that of the kubeconfig context.
    #[arg(short, long, value_name = "NS", value_parser = super::namespace)]
    namespace: Option<String>,
    /// Rotate this source alone. It is the only way to change a password or a key.
    #[arg(long, value_name = "S")]
    source: Option<String>,
    /// After a compromise: drop all older roots right after the switch.
    #[arg(long, conflicts_with = "source")]
    revoke: bool,
    /// Follow the steps, and exit 0 only once the rotation has come as far as --until.
    #[arg(long)]
    wait: bool,
    /// Default: switched; with --revoke, retired.
    #[arg(long, value_enum, value_name = "STEP", requires = "wait")]
    until: Option<Until>,
    /// How long to wait. The rotation itself goes on.
    #[arg(long, value_name = "DURATION", default_value = "10m", requires = "wait")]
    timeout: Span,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Until {
    /// The new material is published. An old root may still be trusted.
    Switched,
    /// The old root is trusted no more, which takes `rotation.overlap`: 24h by default.
    Retired,
}

struct Request {
    /// The annotation without its prefix.
    name: String,
    value: String,
    until: Until,
    uid: Option<String>,
}

pub fn run(cluster: &ClusterArgs, args: &Args) -> Result<ExitCode, Error> {
    block_on(async {
        let remote = Remote::connect(cluster, args.namespace.as_deref(), false).await?;
        let seen = remote.need(&args.name).await?;
        let request = request(args, &seen)?;
        remote.annotate(&seen, &format!("{REQUEST_PREFIX}{}", request.name), &request.value).await?;
        say(format_args!("{}: asked for {}={}", seen.title(), request.name, request.value))?;
        if args.wait {
            let mut last = Vec::new();
            timeout(args.timeout.get().unsigned_abs(), follow(&remote, &args.name, &request, &mut last))
                .await
                .map_err(|_| {
                    format!(
                        "not done after {}, and the request still stands; last seen: {}",
                        args.timeout,
                        last.join("; ")
                    )
                })??;
        }
        Ok(ExitCode::SUCCESS)
    })
}

/// Refuses what is known to rotate nothing, before an annotation is left behind.
fn request(args: &Args, seen: &Seen) -> Result<Request, Error> {
    let title = seen.title();
    let sources = seen.spec.as_ref().map(|spec| &spec.sources);
    if let Some((source, sources)) =
        args.source.as_ref().zip(sources).filter(|(source, all)| !all.contains_key(*source))
    {
        let names: Vec<_> = sources.keys().map(String::as_str).collect();
        return Err(WrongCall(format!("{title} has no source {source}; it has {}", names.join(", "))).into());
    } else if seen.is_suspended() {
        return Err(
            format!("{title} is suspended, so nothing was asked for; take suspend out of its spec first").into()
        );
    } else if !seen.was_reconciled() {
        return Err(
            format!("no controller has seen {title} yet, so there is nothing to rotate; is one running?").into()
        );
    }
    let renewable = |source: &Source| matches!(source, Source::Ca(_) | Source::Certificate(_));
    if args.source.is_none() && sources.is_some_and(|sources| !sources.values().any(renewable)) {
        return Err(format!("{title} has no CA or certificate; name a password or a key with --source").into());
    }
    let name = match &args.source {
        Some(source) => format!("{ROTATE_SOURCE}{source}"),
        None => if args.revoke { REVOKE } else { ROTATE }.into(),
    };
    // A value that was used before rotates nothing, and two requests may fall in one second.
    let value =
        format!("{}-{}", Timestamp::now().strftime("%Y%m%dT%H%M%SZ"), material::hex(material::random(3)?.expose()));
    let until = args.until.unwrap_or(if args.revoke { Until::Retired } else { Until::Switched });
    Ok(Request { name, value, until, uid: seen.object.metadata.uid.clone() })
}

/// Prints each line of progress when it is new. An API server that is away for a while is waited for.
async fn follow(remote: &Remote, name: &str, request: &Request, last: &mut Vec<String>) -> Result<(), Error> {
    let start = Instant::now();
    loop {
        let (lines, done) = match remote.get(name).await {
            Ok(Some(seen)) if seen.object.metadata.uid == request.uid => progress(&seen, request)?,
            Ok(_) => return Err(format!("SecretSource {name} was deleted").into()),
            Err(error) => (vec![error.to_string()], None),
        };
        for line in lines.iter().filter(|line| !last.contains(line)) {
            say(format_args!("{:>4}s  {line}", start.elapsed().as_secs()))?;
        }
        *last = lines;
        match done {
            Some(how) => return Ok(say(paint(GOOD, how))?),
            None => sleep(POLL).await,
        }
    }
}

/// What to show, and how it ended if it has. An error if it will not end well.
fn progress(seen: &Seen, request: &Request) -> Result<(Vec<String>, Option<&'static str>), String> {
    let status = &seen.status;
    let annotation =
        seen.object.metadata.annotations.as_ref().and_then(|all| all.get(&format!("{REQUEST_PREFIX}{}", request.name)));
    let answer = status.requests.iter().find(|answer| answer.name == request.name && answer.value == request.value);
    let ours: Vec<_> =
        status.rotations.iter().filter(|rotation| rotation.last_handled.as_ref() == Some(&request.value)).collect();
    let complaint =
        |type_| status.condition(type_).filter(|_| status.is(type_)).map(|condition| inert(&condition.message));
    match answer {
        _ if seen.is_suspended() => {
            return Err("it was suspended meanwhile; the request stands until it is resumed".into());
        }
        Some(RequestStatus { outcome: outcome @ (Outcome::Ignored | Outcome::Refused), message, .. }) => {
            let outcome = format!("{outcome:?}").to_lowercase();
            return Err(format!(
                "the request was {outcome}: {}",
                inert(message.as_deref().unwrap_or("nothing was rotated"))
            ));
        }
        _ if ours.is_empty() && annotation != Some(&request.value) => {
            return Err("something else changed the annotation, so this request can no longer be followed".into());
        }
        // Before the answer, a stall may be the very one that the request is meant to clear.
        Some(_) if seen.is_current() && status.is(STALLED) => {
            return Err(format!("it is stalled: {}", complaint(STALLED).unwrap_or_default()));
        }
        _ => {}
    }
    let mut lines: Vec<_> =
        ours.iter().map(|rotation| format!("{}: {}", inert(&rotation.source), step(rotation))).collect();
    if ours.is_empty() {
        lines.push("waiting for the controller to take up the request".into());
    }
    lines.extend([DEGRADED, STALLED].into_iter().filter_map(|type_| Some(format!("{type_}: {}", complaint(type_)?))));
    let unpublished = status.secrets.iter().filter(|secret| secret.state != SecretState::Published);
    lines.extend(unpublished.clone().map(|secret| format!("Secret {}: {:?}", inert(&secret.name), secret.state)));

    let finished = |rotation: &&RotationStatus| rotation.phase == Phase::Idle && rotation.waiting_for.is_none();
    let switched = |rotation: &&RotationStatus| finished(rotation) || rotation.phase == Phase::Overlapping;
    let done = match () {
        _ if ours.is_empty() || !seen.is_current() || !status.is(READY) || unpublished.count() > 0 => None,
        _ if ours.iter().all(finished) => Some("Rotated."),
        _ if request.until == Until::Switched && ours.iter().all(switched) => {
            Some("Switched. The old root stays trusted until it is retired; `secretsource status` shows when.")
        }
        _ => None,
    };
    Ok((lines, done))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn outcome(until: Until, change: Value) -> Result<Option<&'static str>, String> {
        let condition = |type_| json!({"type": type_, "status": "True", "reason": "R", "message": "why", "observedGeneration": 1, "lastTransitionTime": "2030-01-01T00:00:00Z"});
        let mut object = json!({
            "metadata": {"generation": 1, "annotations": {"secretsource.dev/rotate": change.get("annotation").unwrap_or(&json!("v"))}},
            "spec": {"suspend": change["suspend"]},
            "status": {
                "observedGeneration": 1,
                "conditions": [condition(change["condition"].as_str().unwrap_or("Ready"))],
                "requests": [{"name": "rotate", "value": "v", "outcome": change.get("outcome").unwrap_or(&json!("Accepted"))}],
                "secrets": [{"name": "s", "state": change.get("secret").unwrap_or(&json!("Published"))}],
                "rotations": [{"source": "tls", "phase": "Idle", "lastHandled": "v"}],
            },
        });
        for field in ["phase", "lastHandled", "waitingFor"].into_iter().filter(|field| change.get(field).is_some()) {
            object["status"]["rotations"][0][field] = change[field].clone();
        }
        let request = Request { name: "rotate".into(), value: "v".into(), until, uid: None };
        progress(&Seen::new(serde_json::from_value(object).unwrap()), &request).map(|(_, done)| done)
    }

    #[test]
    fn success_needs_this_request_handled_and_every_secret_published() {
        assert_eq!(outcome(Until::Retired, json!({})), Ok(Some("Rotated.")));
        assert!(outcome(Until::Switched, json!({"phase": "Overlapping"})).unwrap().unwrap().starts_with("Switched"));
        assert_eq!(outcome(Until::Retired, json!({"phase": "Overlapping"})), Ok(None));
        for change in [
            json!({"phase": "Trusting"}),
            json!({"lastHandled": "older"}),
            json!({"waitingFor": "a rollout"}),
            json!({"secret": "Stale"}),
            json!({"condition": "Degraded"}),
        ] {
            assert_eq!(outcome(Until::Switched, change.clone()), Ok(None), "{change}");
        }
    }

    #[test]
    fn a_request_that_will_not_finish_fails_at_once() {
        for (change, word) in [
            (json!({"outcome": "Ignored"}), "ignored"),
            (json!({"outcome": "Refused"}), "refused"),
            (json!({"suspend": true}), "suspended"),
            (json!({"condition": "Stalled"}), "stalled: why"),
            (json!({"annotation": "other", "lastHandled": "other"}), "changed the annotation"),
        ] {
            assert!(outcome(Until::Switched, change).unwrap_err().contains(word), "{word}");
        }
    }
}

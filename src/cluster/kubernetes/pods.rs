//! What a pod's status says about its shard.

use serde_json::Value;

use super::manifest::CONTAINER;

/// A container that waits for one of these reasons will never start.
const FATAL_REASONS: [&str; 5] = [
    "ImagePullBackOff",
    "ErrImageNeverPull",
    "InvalidImageName",
    "CreateContainerConfigError",
    "CreateContainerError",
];

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum State {
    /// This holds the reason, if there is one.
    Waiting(String),
    Running,
    Succeeded,
    /// This holds the time, if it is known, and the reason.
    Failed(Option<String>, String),
}

pub struct Pod {
    pub name: String,
    pub shard: u64,
    pub state: State,
}

/// Reads the output of `kubectl get pods -o json`.
pub fn parse(list: &Value) -> Vec<Pod> {
    let pod = |pod: &Value| {
        let index = &pod["metadata"]["annotations"]["batch.kubernetes.io/job-completion-index"];
        let name = pod["metadata"]["name"].as_str()?.into();
        Some(Pod { name, shard: index.as_str()?.parse().ok()?, state: state(pod) })
    };
    list["items"].as_array().into_iter().flatten().filter_map(pod).collect()
}

/// Goes by throng's own container, since an injected sidecar can keep the pod running.
fn state(pod: &Value) -> State {
    let status = &pod["status"];
    let mut containers = status["containerStatuses"].as_array().into_iter().flatten();
    let container = &containers.find(|it| it["name"] == CONTAINER).unwrap_or(&Value::Null)["state"];
    let (waiting, ended) = (&container["waiting"], &container["terminated"]);
    let why = |places: &[&Value]| {
        let words = places.iter().flat_map(|place| [&place["reason"], &place["message"]]);
        words.filter_map(Value::as_str).collect::<Vec<_>>().join(": ")
    };
    if ended["exitCode"] == 0 {
        State::Succeeded
    } else if pod["metadata"]["deletionTimestamp"].is_string() {
        State::Failed(None, "it was deleted".into())
    } else if ended.is_object() || status["phase"] == "Failed" {
        let code = ended["exitCode"].as_i64().map(|code| format!(", exit code {code}"));
        let when = ended["finishedAt"].as_str().unwrap_or_default();
        State::Failed(Some(when.into()), why(&[status, ended]) + &code.unwrap_or_default())
    } else if waiting["reason"].as_str().is_some_and(|reason| FATAL_REASONS.contains(&reason)) {
        State::Failed(Some(String::new()), why(&[waiting]))
    } else if container["running"].is_object() {
        State::Running
    } else {
        State::Waiting(why(&[waiting, &status["conditions"][0]]))
    }
}

/// Finds the pod that failed first, and why. When one fails, the Job deletes the others.
pub fn first_failure(pods: &[Pod]) -> Option<(&Pod, &str)> {
    let failures = pods.iter().filter_map(|pod| match &pod.state {
        State::Failed(when, why) => Some(((when.is_none(), when), pod, why.as_str())),
        _ => None,
    });
    failures.min_by_key(|(order, ..)| *order).map(|(_, pod, why)| (pod, why))
}

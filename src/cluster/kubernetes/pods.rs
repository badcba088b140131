//! What a pod's status says about its shard.

use serde_json::Value;

/// Reasons for waiting that waiting does not cure.
const HOPELESS: [&str; 5] = [
    "ImagePullBackOff",
    "ErrImageNeverPull",
    "InvalidImageName",
    "CreateContainerConfigError",
    "CreateContainerError",
];

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum State {
    /// With the reason, if there is one.
    Waiting(String),
    Running,
    Succeeded,
    /// With when, if that is known, and why.
    Failed(Option<String>, String),
}

pub struct Pod {
    pub name: String,
    pub shard: u64,
    pub state: State,
}

/// The pods in the output of `kubectl get pods -o json`.
pub fn parse(list: &Value) -> Vec<Pod> {
    let pod = |pod: &Value| {
        let index = &pod["metadata"]["annotations"]["batch.kubernetes.io/job-completion-index"];
        let name = pod["metadata"]["name"].as_str()?.into();
        Some(Pod { name, shard: index.as_str()?.parse().ok()?, state: state(pod) })
    };
    list["items"].as_array().into_iter().flatten().filter_map(pod).collect()
}

fn state(pod: &Value) -> State {
    let status = &pod["status"];
    let container = &status["containerStatuses"][0]["state"];
    let (waiting, ended) = (&container["waiting"], &container["terminated"]);
    let why = |places: &[&Value]| {
        let words = places.iter().flat_map(|place| [&place["reason"], &place["message"]]);
        words.filter_map(Value::as_str).collect::<Vec<_>>().join(": ")
    };
    match status["phase"].as_str() {
        Some("Succeeded") => State::Succeeded,
        _ if pod["metadata"]["deletionTimestamp"].is_string() => {
            State::Failed(None, "it was deleted".into())
        }
        Some("Failed") => {
            let code = ended["exitCode"].as_i64().map(|code| format!(", exit code {code}"));
            let when = ended["finishedAt"].as_str().unwrap_or_default();
            State::Failed(Some(when.into()), why(&[status, ended]) + &code.unwrap_or_default())
        }
        _ if waiting["reason"].as_str().is_some_and(|reason| HOPELESS.contains(&reason)) => {
            State::Failed(Some(String::new()), why(&[waiting]))
        }
        Some("Running") => State::Running,
        _ => State::Waiting(why(&[waiting, &status["conditions"][0]])),
    }
}

/// The pod that failed first, and why. When one fails, the Job deletes the others.
pub fn first_failure(pods: &[Pod]) -> Option<(&Pod, &str)> {
    let failures = pods.iter().filter_map(|pod| match &pod.state {
        State::Failed(when, why) => Some(((when.is_none(), when), pod, why.as_str())),
        _ => None,
    });
    failures.min_by_key(|(order, ..)| *order).map(|(_, pod, why)| (pod, why))
}

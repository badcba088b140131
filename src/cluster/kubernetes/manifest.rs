//! The objects of one run: a Job that holds nothing of the plan, and Secrets that hold all of it.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::cluster::wire::{self, SHARD_COMMAND};

/// This label marks every object of one run.
pub const RUN_LABEL: &str = "app.kubernetes.io/instance";
pub const CONTAINER: &str = "throng";
/// A Secret takes up to 1 MiB.
pub const PART_SIZE: usize = 1000 * 1000;
const ORDER_FOLDER: &str = "/run/throng";
/// Kubernetes removes a Job that `throng cluster` left behind this long after its end.
const KEEP_FOR_S: u64 = 3600;

pub struct Job<'a> {
    pub name: String,
    pub image: &'a str,
    pub program: &'a str,
    pub shards: u64,
    pub cpus: usize,
    /// How many Secrets hold the order.
    pub parts: usize,
    pub deadline: Option<Duration>,
}

impl Job<'_> {
    fn labels(&self) -> Value {
        json!({ "app.kubernetes.io/name": "throng", RUN_LABEL: self.name })
    }

    pub fn secret_name(&self, part: usize) -> String {
        format!("{}-order-{part}", self.name)
    }

    pub fn manifest(&self) -> Value {
        let sources: Vec<Value> = (0..self.parts)
            .map(|part| json!({ "secret": { "name": self.secret_name(part) } }))
            .collect();
        let mut job = json!({
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": { "name": self.name, "labels": self.labels() },
            "spec": {
                "completionMode": "Indexed",
                "completions": self.shards,
                "parallelism": self.shards,
                // A second try would send a shard's load twice.
                "backoffLimit": 0,
                "ttlSecondsAfterFinished": KEEP_FOR_S,
                "template": {
                    "metadata": { "labels": self.labels() },
                    "spec": {
                        "restartPolicy": "Never",
                        "automountServiceAccountToken": false,
                        "terminationGracePeriodSeconds": 5,
                        "topologySpreadConstraints": [{
                            "maxSkew": 1,
                            "topologyKey": "kubernetes.io/hostname",
                            "whenUnsatisfiable": "ScheduleAnyway",
                            "labelSelector": { "matchLabels": self.labels() },
                        }],
                        "containers": [self.container()],
                        "volumes": [
                            { "name": "order", "projected": { "sources": sources } },
                            { "name": "tmp", "emptyDir": { "medium": "Memory" } },
                        ],
                    },
                },
            },
        });
        if let Some(deadline) = self.deadline {
            job["spec"]["activeDeadlineSeconds"] = deadline.as_secs().into();
        }
        job
    }

    fn container(&self) -> Value {
        // Kubernetes would expand `$(NAME)`.
        let program = self.program.replace('$', "$$");
        json!({
            "name": CONTAINER,
            "image": self.image,
            "command": [program, SHARD_COMMAND, format!("auto/{}", self.shards), "--order", ORDER_FOLDER],
            // There is no limit, because throttling would show as the server's latency.
            "resources": { "requests": { "cpu": self.cpus.to_string() } },
            "securityContext": {
                "runAsNonRoot": true,
                "runAsUser": 65532,
                "allowPrivilegeEscalation": false,
                "readOnlyRootFilesystem": true,
                "capabilities": { "drop": ["ALL"] },
                "seccompProfile": { "type": "RuntimeDefault" },
            },
            "volumeMounts": [
                { "name": "order", "mountPath": ORDER_FOLDER, "readOnly": true },
                { "name": "tmp", "mountPath": "/tmp" },
            ],
        })
    }

    /// The Job with `uid` owns the Secret, which therefore cannot outlive the Job.
    pub fn secret(&self, uid: &str, part: usize, content: &[u8]) -> Value {
        json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {
                "name": self.secret_name(part),
                "labels": self.labels(),
                "ownerReferences": [{ "apiVersion": "batch/v1", "kind": "Job", "name": self.name, "uid": uid }],
            },
            "immutable": true,
            "data": { wire::part_name(part): BASE64_STANDARD.encode(content) },
        })
    }
}

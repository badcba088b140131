//! A real etcd, kube-apiserver and kube-controller-manager on loopback. There is no container
//! engine, so the test stands in for the kubelet: it runs each pod's command, and serves its log.

use std::process::{Child, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::*;

pub struct ControlPlane {
    _daemons: Vec<Running>,
    log_server: Server,
    api_port: u16,
    folder: Folder,
}

impl ControlPlane {
    pub fn start() -> Self {
        let folder = Folder::new();
        let dir = folder.path("");
        let [client, peer, api] = [(); 3].map(|()| Port::reserve().address().port());
        let start = |line: String| {
            let mut words = line.split_whitespace();
            program(words.next().unwrap()).args(words).spawn()
        };
        let etcd = start(format!(
            "etcd --data-dir={dir}etcd --unsafe-no-fsync --listen-peer-urls=http://127.0.0.1:{peer}
             --listen-client-urls=http://127.0.0.1:{client} --advertise-client-urls=http://127.0.0.1:{client}"
        ));
        let key = rcgen::KeyPair::generate().unwrap();
        folder.write("sa.key", key.serialize_pem());
        folder.write("sa.pub", key.public_key_pem());
        folder.write("tokens", "test-token,admin,1,system:masters\n");
        let mut apiserver = start(format!(
            "kube-apiserver --etcd-servers=http://127.0.0.1:{client} --cert-dir={dir}certs
             --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={api}
             --endpoint-reconciler-type=none --service-cluster-ip-range=10.0.0.0/24
             --token-auth-file={dir}tokens --authorization-mode=RBAC --service-account-issuer=https://test
             --service-account-key-file={dir}sa.pub --service-account-signing-key-file={dir}sa.key"
        ));
        let cluster = json!({ "server": format!("https://127.0.0.1:{api}"), "insecure-skip-tls-verify": true });
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{ "name": "test", "cluster": cluster }],
            "users": [{ "name": "test", "user": { "token": "test-token" } }],
            "contexts": [{ "name": "test", "context": { "cluster": "test", "user": "test", "namespace": "load" } }],
        });
        folder.write("kubeconfig", config.to_string());

        let tls =
            Some(Identity::self_signed("127.0.0.1").server_config(&rustls::version::TLS13, None));
        let logs = dir.clone();
        let log_server = ServerOptions { tls, ..Default::default() }.start(move |request| {
            let pod = request.path().split('/').nth(3).unwrap();
            match std::fs::exists(format!("{logs}no-logs")).unwrap() {
                true => Response::status(500),
                false => Response::new(
                    200,
                    &[],
                    std::fs::read(format!("{logs}{pod}.log")).unwrap_or_default(),
                ),
            }
        });
        let kubelet = json!({ "kubeletEndpoint": { "Port": log_server.address().port() } });
        let mut plane = Self { _daemons: Vec::new(), log_server, api_port: api, folder };
        apiserver.await_ready(|| plane.kubectl("get --raw /readyz").run().code == Some(0));
        let controllers = start(format!(
            "kube-controller-manager --kubeconfig={dir}kubeconfig --secure-port=0 --leader-elect=false
             --controllers=job,garbagecollector,serviceaccount"
        ));
        plane._daemons = vec![controllers, apiserver, etcd];

        // Pods must meet the strictest of the standard policies.
        let labels = json!({ "pod-security.kubernetes.io/enforce": "restricted" });
        plane.create(json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": "load", "labels": labels } }));
        let status = json!({ "addresses": [{ "type": "InternalIP", "address": "127.0.0.1" }], "daemonEndpoints": kubelet });
        plane.create(json!({ "apiVersion": "v1", "kind": "Node", "metadata": { "name": "node" }, "status": status }));
        wait_until("the controllers work", || !plane.list("serviceaccounts").is_empty());

        let page = include_str!("../../docs/cluster.md");
        let role = page.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
        plane.kubectl("create -f").arg(plane.folder.write("role.yaml", role)).run().exits(0);
        plane
            .kubectl("create rolebinding throng --role=throng --serviceaccount=load:default")
            .run()
            .exits(0);
        plane
            .folder
            .write("certs/token", &plane.kubectl("create token default").run().exits(0).stdout);
        plane.folder.write("certs/ca.crt", plane.folder.read("certs/apiserver.crt"));
        plane.folder.write("certs/namespace", "load");
        plane
    }

    /// Runs it as a pod would: without a kubeconfig, and with a service account that has the documented Role.
    pub fn in_pod(&self, command: Command) -> Command {
        let script = "mount -t tmpfs none /run && mkdir -p /run/secrets/kubernetes.io &&
            ln -s \"$0\" /run/secrets/kubernetes.io/serviceaccount && exec \"$@\"";
        (command.under(&["unshare", "--mount", "sh", "-c", script, &self.folder.path("certs")]))
            .env("KUBECONFIG", "")
            .env("HOME", &self.folder.path(""))
            .env("KUBERNETES_SERVICE_HOST", "127.0.0.1")
            .env("KUBERNETES_SERVICE_PORT", &self.api_port.to_string())
    }

    /// Makes the node refuse every request for a log, until the returned function is called.
    pub fn break_logs(&self) -> impl FnOnce() {
        let marker = self.folder.write("no-logs", "");
        move || std::fs::remove_file(marker).unwrap()
    }

    pub fn await_log_request(&self) {
        self.log_server.await_requests(self.log_server.seen().requests.len() + 1);
    }

    pub fn configured(&self, command: Command) -> Command {
        command
            .env("KUBECONFIG", &self.folder.path("kubeconfig"))
            .env("HOME", &self.folder.path(""))
    }

    pub fn kubectl(&self, words: &str) -> Command {
        self.configured(program("kubectl").args(words.split(' ')))
    }

    pub fn create(&self, object: Value) {
        self.kubectl("create -f")
            .arg(self.folder.write("object.json", object.to_string()))
            .run()
            .exits(0);
    }

    pub fn list(&self, kinds: &str) -> Vec<Value> {
        let listed = self.kubectl("get -o json").arg(kinds).run();
        listed.exits(0).get("items").as_array().unwrap().clone()
    }

    /// Waits for the pods of a new Job, and for its Secret.
    pub fn await_pods(&self, count: usize) -> Vec<Value> {
        let mut pods = Vec::new();
        wait_until("the Job has its pods", || {
            pods = self.list("pods");
            pods.retain(|pod| {
                pod["spec"]["nodeName"].is_null() && pod["metadata"]["deletionTimestamp"].is_null()
            });
            pods.len() == count && !self.list("secrets").is_empty()
        });
        pods.sort_by_key(|pod| pod["metadata"]["name"].to_string());
        pods
    }

    /// Binds a pod to the node, and runs its command with its volume and its index.
    pub fn run_pod(&self, pod: &Value) -> Child {
        let (name, container) = (text(&pod["metadata"]["name"]), &pod["spec"]["containers"][0]);
        let target = json!({ "kind": "Node", "name": "node" });
        self.create(json!({ "apiVersion": "v1", "kind": "Binding", "metadata": { "name": name }, "target": target }));
        let volume = self.folder.path(name);
        std::fs::create_dir(&volume).unwrap();
        for source in pod["spec"]["volumes"][0]["projected"]["sources"].as_array().unwrap() {
            let get = self.kubectl("get -o json secret").arg(text(&source["secret"]["name"]));
            wait_until("the Secret is there", || get.clone().run().code == Some(0));
            for (file, content) in get.run().get("data").as_object().unwrap() {
                std::fs::write(
                    format!("{volume}/{file}"),
                    BASE64_STANDARD.decode(text(content)).unwrap(),
                )
                .unwrap();
            }
        }
        let mount = &container["volumeMounts"][0]["mountPath"];
        let words = container["command"].as_array().unwrap();
        let log = std::fs::File::create(format!("{volume}.log")).unwrap();
        let index = &pod["metadata"]["annotations"]["batch.kubernetes.io/job-completion-index"];
        assert_eq!(words[0], "throng");
        std::process::Command::new(env!("CARGO_BIN_EXE_throng"))
            .args(words[1..].iter().map(|word| if word == mount { &volume } else { text(word) }))
            .env_clear()
            .env("TMPDIR", &volume)
            .env(text(&container["env"][0]["name"]), text(index))
            .stdin(Stdio::null())
            .stdout(log.try_clone().unwrap())
            .stderr(log)
            .spawn()
            .unwrap()
    }

    /// Waits for a pod's command, and reports how it ended.
    pub fn end_pod(&self, pod: &Value, mut process: Child) {
        let code = process.wait().unwrap().code().unwrap_or(137);
        let reason = if code == 0 { "Completed" } else { "Error" };
        self.set_state(
            pod,
            "Running",
            json!({ "terminated": { "exitCode": code, "reason": reason } }),
        );
    }

    /// Every pod has a sidecar that never ends, as under a service mesh.
    pub fn set_state(&self, pod: &Value, phase: &str, state: Value) {
        let containers = [("sidecar", json!({ "running": {} })), ("throng", state)].map(|(name, state)| {
            json!({ "name": name, "image": "i", "imageID": "", "ready": false, "restartCount": 0, "state": state })
        });
        let patch = json!({ "status": { "phase": phase, "containerStatuses": containers } });
        let command = self.kubectl("patch --subresource=status --type=merge pod");
        command.args([text(&pod["metadata"]["name"]), "-p", &patch.to_string()]).run().exits(0);
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

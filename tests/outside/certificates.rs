//! Certificates and keys as OpenSSL's commands make them, with curl as the judge.

use crate::support::*;

const EC: &str = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";

/// A folder with an authority in `ca.pem`.
struct Files(Folder);

impl Files {
    fn new() -> Self {
        let files = Self(Folder::new());
        files.openssl(&format!("req -x509 {EC} -subj /CN=authority -keyout ca.key -out ca.pem"));
        files
    }

    fn inside(&self, command: Command) -> Command {
        command.under(&["env", "-C", &self.0.path("")])
    }

    fn openssl(&self, words: &str) {
        self.inside(program("openssl").args(words.split_whitespace())).run().exits(0);
    }

    /// Writes `FILE.pem` and `FILE.key`. Without extensions, OpenSSL 3.0 makes version 1.
    fn issue(&self, file: &str, key: &str, name: &str, issuer: &str, flags: &str) {
        self.openssl(&format!("req {key} -subj /O=Test/CN={name} -keyout {file}.key -out request"));
        self.openssl(&format!(
            "x509 -req -in request -CA {issuer}.pem -CAkey {issuer}.key -out {file}.pem {flags}"
        ));
    }

    fn serve(&self, file: &str, directives: &str) -> Nginx {
        let file = self.0.path(file);
        Nginx::start(
            "ssl",
            &format!(
                "ssl_certificate {file}.pem; ssl_certificate_key {file}.key; {directives} location / {{ return 200; }}"
            ),
        )
    }

    /// Runs throng, after curl has shown whether these flags should work.
    #[track_caller]
    fn request(&self, nginx: &Nginx, flags: &str, works: bool) -> Outcome {
        let url = format!("https://localhost:{}/", nginx.address().port());
        let curl =
            program("curl").args(["-sSf4", "--noproxy", "*", &url]).args(flags.split_whitespace());
        let curl = self.inside(curl).run();
        assert_eq!(curl.code == Some(0), works, "{curl}");
        let run = self.inside(throng("-n2 -c1").args(flags.split_whitespace()).arg(url)).json();
        assert_eq!(run.code == Some(0), works, "{run}");
        run
    }
}

#[test]
#[ignore = "needs nginx, openssl and curl"]
fn a_server_is_trusted_where_curl_trusts_it() {
    let files = Files::new();
    files.0.write("authority", "basicConstraints=critical,CA:TRUE\n");
    files.0.write("elsewhere", "subjectAltName=DNS:other.test\n");
    files.issue("plain", EC, "localhost", "ca", "");
    files.issue("marked", EC, "localhost", "ca", "-extfile authority");
    files.issue("misnamed", EC, "other.test", "ca", "");
    files.issue("overruled", EC, "localhost", "ca", "-extfile elsewhere");
    files.issue("expired", EC, "localhost", "ca", "-days -1");
    files.openssl(&format!("req -x509 {EC} -subj /CN=localhost -keyout own.key -out own.pem"));
    files.openssl(&format!("req -x509 {EC} -subj /CN=authority -keyout twin.key -out twin.pem"));
    for (chain, issuer) in [("chained", "marked"), ("unentitled", "plain")] {
        files.issue(chain, EC, "LocalHost/OU=Leaf", issuer, "");
        let both = [chain, issuer].map(|file| files.0.read(&format!("{file}.pem")));
        files.0.write(&format!("{chain}.pem"), both.concat());
    }
    for (server, trusted, works) in [
        ("plain", "ca", true),
        ("plain", "plain", true),
        ("marked", "ca", true),
        ("own", "own", true),
        ("chained", "ca", true),
        ("plain", "twin", false),
        ("own", "ca", false),
        ("unentitled", "ca", false),
        ("misnamed", "ca", false),
        ("overruled", "ca", false),
        ("expired", "ca", false),
        ("expired", "expired", false),
    ] {
        for version in ["TLSv1.2", "TLSv1.3"] {
            let nginx = files.serve(server, &format!("ssl_protocols {version};"));
            files.request(&nginx, &format!("--cacert {trusted}.pem"), works);
        }
    }
}

#[test]
#[ignore = "needs nginx, openssl and curl"]
fn client_certificates_of_version_1_work_with_every_usual_key() {
    let files = Files::new();
    files.issue("server", EC, "localhost", "ca", "");
    let demand =
        format!("ssl_verify_client on; ssl_client_certificate {};", files.0.path("ca.pem"));
    let nginx = files.serve("server", &demand);
    let p521 = EC.replace("256", "521");
    for key in ["-newkey ed25519 -nodes", &p521, "-newkey rsa:2048 -nodes"] {
        files.issue("client", key, "ann", "ca", "");
        files.request(&nginx, "--insecure --cert client.pem --key client.key", true).all_ok(2);
    }
    files.openssl("rsa -in client.key -traditional -out old.key");
    files.0.write("both.pem", files.0.read("old.key") + &files.0.read("client.pem"));
    files.request(&nginx, "--insecure --cert both.pem", true).all_ok(2);

    files.openssl("x509 -in client.pem -outform DER -out client.der");
    files.openssl("pkey -in client.key -outform DER -out key.der");
    files.openssl("pkey -in client.key -aes128 -passout pass:word -out locked.key");
    let url = nginx.url().replace("http", "https");
    let run = |flags| files.inside(throng(flags).args(["-n2", "--insecure", &url])).json();
    run("--cert client.der --key key.der").all_ok(2);
    run("--cert client.pem --key locked.key").refuses("encrypted").says("openssl pkey");
    run("--cert client.pem --key server.key").refuses("matching pair");
    run("--cert client.pem").refuses("no private key").says("--key");
}

#[test]
#[ignore = "needs nginx, openssl and curl"]
fn a_server_with_only_old_ciphers_shares_none() {
    let files = Files::new();
    files.issue("server", "-newkey rsa:2048 -nodes", "localhost", "ca", "");
    for cipher in ["ECDHE-RSA-AES128-SHA256", "AES128-GCM-SHA256"] {
        let nginx = files.serve("server", &format!("ssl_protocols TLSv1.2; ssl_ciphers {cipher};"));
        let url = nginx.url().replace("http", "https");
        throng("-n2 --insecure").arg(url).run().refuses("no cipher is shared");
    }
}

#[test]
#[ignore = "needs nginx, openssl and curl"]
fn insecure_accepts_keys_that_cannot_be_checked() {
    let files = Files::new();
    for key in ["ed448", "rsa-pss"] {
        files.issue("server", &format!("-newkey {key} -nodes"), "localhost", "ca", "");
        // A system's own settings may leave these signatures out.
        let allowed =
            "ssl_protocols TLSv1.3; ssl_conf_command SignatureAlgorithms ed448:rsa_pss_pss_sha256;";
        let nginx = files.serve("server", allowed);
        throng("-n2 --insecure").arg(nginx.url().replace("http", "https")).json().all_ok(2);
    }
}

#[test]
#[ignore = "needs nginx, openssl and curl"]
fn a_server_may_insist_on_p521() {
    let files = Files::new();
    files.issue("server", &EC.replace("256", "521"), "localhost", "ca", "");
    for version in ["TLSv1.2", "TLSv1.3"] {
        let nginx =
            files.serve("server", &format!("ssl_protocols {version}; ssl_ecdh_curve secp521r1;"));
        files.request(&nginx, "--cacert ca.pem", true).all_ok(2);
    }
}

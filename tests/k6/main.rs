//! k6 scripts, with the real binary against a server that keeps its own counts.

#[path = "../support/mod.rs"]
mod support;

mod commands;
mod executors;
mod like_k6;
mod limits;
mod secrets;

use std::io::Write;

use support::*;

const PAGE: &str = r#"<!doctype html><title>Shop</title><ul id="list"><li class="a" data-n="1">One</li>
<li><a href="/json?from=link">Two &amp; three</a></li></ul><form action="/posted" method="post">
<input name="csrf" type="hidden" value="t0k"><input name="user"><input type="checkbox" name="no">
<select name="size"><option>S<option value="m" selected>M</select>
<input type="submit" name="go" value="Go"></form>"#;

/// Answers `/status/404`, `/slow/MILLISECONDS`, `/redirect/302`, a few fixed paths, and all else with JSON.
fn answer(request: &Request) -> Response {
    const JSON: &str = r#"{"a":[{"id":1,"n":"x"},{"id":2,"n":"y"}],"token":"s3cr3t-t0ken-value"}"#;
    let mut parts = request.path().split(['/', '?']).skip(1);
    match (parts.next().unwrap_or_default(), parts.next().and_then(|it| it.parse().ok())) {
        _ if request.method() == "HEAD" => {
            Response::raw("HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n")
        }
        ("status", Some(204)) => Response::raw("HTTP/1.1 204 No Content\r\n\r\n"),
        ("status", Some(status)) => Response::status(status),
        ("slow", Some(millis)) => Response::ok().after(ms(millis.into())),
        ("redirect", Some(status)) => {
            Response::new(status, &["Location: /json", "Set-Cookie: hop=1; Path=/"], "")
        }
        ("loop", _) => Response::new(302, &["Location: /loop"], ""),
        ("hang", _) => Response::nothing().then_hang(),
        ("cookie", _) => {
            Response::new(200, &["Set-Cookie: id=7; Max-Age=99; HttpOnly", "set-cookie: b=c"], "")
        }
        ("page", _) => Response::new(200, &[], PAGE),
        ("gzip", _) => {
            let mut packed = flate2::write::GzEncoder::new(Vec::new(), Default::default());
            packed.write_all(b"unpacked").unwrap();
            Response::new(200, &["Content-Encoding: gzip"], packed.finish().unwrap())
        }
        _ => Response::new(
            200,
            &["content-type: application/json", "x-my-id: 1", "X-MY-ID: 2"],
            JSON,
        ),
    }
}

/// A script in a folder of its own, and its server.
struct Script {
    folder: Folder,
    server: Server,
}

impl Script {
    /// The code starts on line 2, and has `http`, `check`, `sleep`, `exec` and the server's `URL`.
    fn new(code: &str) -> Self {
        const IMPORTS: &str = "import http from 'k6/http'; import { check, sleep } from 'k6'; \
            import exec from 'k6/execution'; const URL = __ENV.BASE_URL;";
        let folder = Folder::new();
        folder.write("test.js", format!("{IMPORTS}\n{code}"));
        Self { folder, server: Server::start(answer) }
    }

    fn path(&self) -> String {
        self.folder.path("test.js")
    }

    fn run(&self, flags: &str) -> Command {
        throng(&format!("run {flags}")).arg(self.path()).env("BASE_URL", &self.base())
    }

    /// Under throng's own flags.
    fn hosted(&self, flags: &str) -> Command {
        throng(flags).args(["--scenario", &self.path(), &self.server.url()])
    }

    fn base(&self) -> String {
        format!("http://{}", self.server.address())
    }

    fn paths(&self) -> Vec<String> {
        self.server.seen().requests.iter().map(|request| request.path().into()).collect()
    }

    fn count(&self, start: &str) -> u64 {
        self.paths().iter().filter(|path| path.starts_with(start)).count() as u64
    }
}

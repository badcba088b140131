//! The API of the example scenario. It checks every token and cookie, over HTTP/1.1 or HTTP/2.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper_util::rt::{TokioExecutor, TokioIo};
use serde_json::{Value, json};
use tokio::runtime::{Builder, Runtime};

use crate::support::*;

#[derive(Default)]
pub struct Books {
    /// By session: who signed in, and on which connection.
    pub sessions: Vec<(String, usize)>,
    /// By document: the session that wrote it.
    documents: Vec<usize>,
    /// By the step's name.
    pub served: BTreeMap<&'static str, u64>,
    /// Requests without the token, cookie or document of their own user.
    pub strangers: u64,
}

#[derive(Clone, Default)]
pub struct Api(pub Arc<Mutex<Books>>);

struct Call<'a> {
    connection: usize,
    path: &'a str,
    authorization: Option<&'a str>,
    cookie: Option<&'a str>,
    body: &'a [u8],
}

/// A status, a cookie to set, and a body.
type Answer = (u16, Option<String>, Value);

impl Books {
    fn answer(&mut self, call: Call) -> Answer {
        self.answer_own(call).unwrap_or_else(|| {
            self.strangers += 1;
            (403, None, Value::Null)
        })
    }

    fn answer_own(&mut self, call: Call) -> Option<Answer> {
        if call.path == "/login" {
            let body: Value = serde_json::from_slice(call.body).ok()?;
            call.cookie.is_none().then_some(())?;
            let session = self.sessions.len();
            self.sessions.push((body["email"].as_str()?.into(), call.connection));
            *self.served.entry("login").or_default() += 1;
            let cookie = format!("sid=s{session}; Path=/; HttpOnly");
            return Some((200, Some(cookie), json!({ "token": format!("t{session}") })));
        }
        let session: usize = call.authorization?.strip_prefix("Bearer t")?.parse().ok()?;
        let (email, connection) = self.sessions.get(session)?.clone();
        (call.cookie? == format!("sid=s{session}") && connection == call.connection)
            .then_some(())?;
        let (step, status, body) = match call.path.strip_prefix("/documents/") {
            Some(id) => {
                (*self.documents.get(id.parse::<usize>().ok()?)? == session).then_some(())?;
                ("read", 200, json!({ "owner": email }))
            }
            None => {
                self.documents.push(session);
                ("write", 201, json!({ "id": self.documents.len() - 1 }))
            }
        };
        *self.served.entry(step).or_default() += 1;
        Some((status, None, body))
    }
}

impl Api {
    pub fn over_http1(&self, options: ServerOptions) -> Server {
        let books = self.0.clone();
        options.start(move |request| {
            let (status, cookie, body) = books.lock().unwrap().answer(Call {
                connection: request.connection,
                path: request.path(),
                authorization: request.header("authorization"),
                cookie: request.header("cookie"),
                body: &request.body,
            });
            let cookie = cookie.map(|cookie| format!("Set-Cookie: {cookie}"));
            Response::new(status, cookie.as_deref().as_slice(), body.to_string())
        })
    }

    /// It serves until the runtime is dropped.
    pub fn over_http2(&self) -> (Runtime, SocketAddr) {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let (address, api) = (listener.local_addr().unwrap(), self.clone());
        runtime.spawn(async move {
            for connection in 0.. {
                let (socket, api) = (listener.accept().await.unwrap().0, api.clone());
                socket.set_nodelay(true).unwrap();
                let service = hyper::service::service_fn(move |request| {
                    api.clone().serve(connection, request)
                });
                let builder = hyper::server::conn::http2::Builder::new(TokioExecutor::new());
                tokio::spawn(builder.serve_connection(TokioIo::new(socket), service));
            }
        });
        (runtime, address)
    }

    async fn serve(
        self,
        connection: usize,
        request: http::Request<hyper::body::Incoming>,
    ) -> Result<http::Response<Full<Bytes>>, hyper::Error> {
        let (head, body) = request.into_parts();
        let body = body.collect().await?.to_bytes();
        let header = |name| head.headers.get(name).map(|value| value.to_str().unwrap());
        let (status, cookie, body) = self.0.lock().unwrap().answer(Call {
            connection,
            path: head.uri.path(),
            authorization: header("authorization"),
            cookie: header("cookie"),
            body: &body,
        });
        let response = http::Response::builder().status(status);
        let response =
            cookie.into_iter().fold(response, |r, cookie| r.header("set-cookie", cookie));
        Ok(response.body(body.to_string().into()).unwrap())
    }

    /// `users` signed in, nobody was taken for another, and each step's count is the server's.
    #[track_caller]
    pub fn agrees_with(&self, run: &Outcome, users: usize) {
        let books = self.0.lock().unwrap();
        assert_eq!((books.strangers, books.sessions.len()), (0, users), "{run}");
        for step in ["login", "write", "read"] {
            let count = |what| run.count(&format!("steps.{step}.requests.{what}"));
            assert_eq!([count("started"), count("ok")], [books.served[step]; 2], "{step}\n{run}");
        }
    }
}

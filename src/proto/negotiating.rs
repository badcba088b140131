//! HTTP/2 where a server offers it in the TLS handshake, and otherwise HTTP/1.1, as k6 does.

use std::ops::Range;
use std::rc::Rc;

use super::client::{Client, Fault};
use super::connect::{ConnectError, Connector, Opened};
use super::h1::Tuned;
use super::h2::Http2;
use crate::message::{Batch, Reply};
use crate::net::{Meter, Moment};

pub struct Negotiating {
    /// The client of the last connection.
    chosen: Chosen,
    connector: Rc<Connector>,
    meter: Rc<Meter>,
}

enum Chosen {
    Http1(Box<Tuned>),
    Http2(Http2),
}

macro_rules! with_chosen {
    ($chosen:expr, $client:ident => $body:expr) => {
        match $chosen {
            Chosen::Http1($client) => $body,
            Chosen::Http2($client) => $body,
        }
    };
}

impl Client for Negotiating {
    fn new(connector: Rc<Connector>, meter: Rc<Meter>) -> Self {
        let chosen = Chosen::Http1(Tuned::new(connector.clone(), meter.clone()).into());
        Self { chosen, connector, meter }
    }

    async fn is_open(&mut self) -> bool {
        with_chosen!(&mut self.chosen, client => client.is_open().await)
    }

    async fn connect(&mut self) -> Result<Option<Opened>, ConnectError> {
        let (connector, meter) = (self.connector.clone(), self.meter.clone());
        let (stream, opened) = connector.open(&meter).await?;
        self.chosen = if opened.handshake.is_some_and(|(negotiated, _)| negotiated.http2) {
            let mut client = Http2::new(connector, meter);
            client.adopt(stream).await?;
            Chosen::Http2(client)
        } else {
            let mut client = Tuned::new(connector, meter);
            client.adopt(stream);
            Chosen::Http1(client.into())
        };
        Ok(Some(opened))
    }

    async fn exchange(
        &mut self,
        batch: &Batch,
        requests: Range<usize>,
        answered: impl FnMut(&Reply, Moment),
    ) -> Result<(), Fault> {
        with_chosen!(&mut self.chosen, client => client.exchange(batch, requests, answered).await)
    }

    fn abandon(&mut self) {
        with_chosen!(&mut self.chosen, client => client.abandon());
    }

    fn reply_began(&self) -> Moment {
        with_chosen!(&self.chosen, client => client.reply_began())
    }

    fn close(&mut self) {
        with_chosen!(&mut self.chosen, client => client.close());
    }
}

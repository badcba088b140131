//! The same request every time.

use std::rc::Rc;

use http::Method;

use super::batch::plan_headers;
use super::{Batch, Halt, Keep, Part, Source, SourceSeed, User, Workload, WorkloadError};
use crate::plan::Plan;

const MAX_BATCH_BYTES: usize = 2 << 30;

#[derive(Clone)]
pub struct Fixed(Batch);

impl Fixed {
    pub fn new(plan: &Plan) -> Result<Self, WorkloadError> {
        let Plan { target, request, .. } = plan;
        let method = request.method();
        let origin = match plan.proxy_forwards() {
            true => format!("http://{}", target.authority()),
            false => String::new(),
        };
        let mut head = format!("{method} {origin}{} HTTP/1.1\r\n", target.path());
        for header in plan_headers(plan) {
            head += &format!("{}: {}\r\n", header.name(), header.value());
        }
        let body = request.body.as_deref();
        // Without a length, some servers answer these methods with 411.
        if body.is_some() || [Method::POST, Method::PUT, Method::PATCH].contains(&method) {
            head += &format!("Content-Length: {}\r\n", body.map_or(0, <[u8]>::len));
        }
        head += "\r\n";

        let one = [head.as_bytes(), body.unwrap_or_default()];
        let length = one[0].len() + one[1].len();
        if length * plan.pipeline > MAX_BATCH_BYTES {
            return Err(WorkloadError(
                "the request times --pipeline is over 2 GiB: send less at once".into(),
            ));
        }
        let part = |number| Part {
            end: number * length,
            is_head: method == Method::HEAD,
            closes: request.closes(),
        };
        Ok(Self(Batch {
            wire: one.repeat(plan.pipeline).concat().into(),
            parts: (1..=plan.pipeline).map(part).collect(),
            keep: Keep::Nothing,
            lasting: true,
        }))
    }
}

impl Workload for Fixed {
    fn source(&mut self) -> Result<Box<dyn SourceSeed>, WorkloadError> {
        Ok(Box::new(self.clone()))
    }

    fn sample(&self) -> Option<&Batch> {
        Some(&self.0)
    }
}

impl SourceSeed for Fixed {
    fn start(self: Box<Self>) -> Rc<dyn Source> {
        Rc::new(self.0)
    }
}

impl Source for Batch {
    fn user(self: Rc<Self>, _: usize) -> Box<dyn User> {
        Box::new(self)
    }

    fn depth(&self) -> u64 {
        self.parts.len() as u64
    }
}

impl User for Rc<Batch> {
    fn next(&mut self) -> Result<Rc<Batch>, Halt> {
        Ok(self.clone())
    }
}

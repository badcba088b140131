//! The same request every time.

use std::rc::Rc;

use http::Method;

use super::encoder::RequestEncoder;
use super::{Batch, Halt, Part, Source, SourceSeed, User, Workload, WorkloadError};
use crate::plan::Plan;

const MAX_BATCH_BYTES: usize = 2 << 30;

#[derive(Clone)]
pub struct Fixed(Batch);

impl Fixed {
    pub fn new(plan: &Plan) -> Result<Self, WorkloadError> {
        let (encoder, method) = (RequestEncoder::new(plan), plan.request.method());
        let mut one = Vec::new();
        encoder.write(
            &mut one,
            &method,
            [b"", plan.target.path().as_bytes()],
            plan.request.body.as_deref(),
        );
        let length = one.len();
        if length * plan.pipeline > MAX_BATCH_BYTES {
            return Err(WorkloadError(
                "the request times --pipeline is over 2 GiB: send less at once".into(),
            ));
        }
        let part = |number| Part {
            end: number * length,
            is_head: method == Method::HEAD,
            closes: encoder.closes,
        };
        Ok(Self(Batch {
            wire: if plan.pipeline == 1 { one } else { one.repeat(plan.pipeline) }.into(),
            parts: (1..=plan.pipeline).map(part).collect(),

            lasting: true,
            ..Batch::default()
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

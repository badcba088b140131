//! The same request every time.

use std::rc::Rc;

use super::encoder::RequestEncoder;
use super::{Batch, Halt, Part, Source, SourceSeed, User, Workload, WorkloadError};
use crate::plan::Plan;

const MAX_BATCH_BYTES: usize = 2 << 30;

#[derive(Clone)]
pub struct Fixed(Batch);

impl Fixed {
    pub fn new(plan: &Plan) -> Result<Self, WorkloadError> {
        let (mut one, path, request) = (Vec::new(), plan.target.path(), &plan.request);
        let first = RequestEncoder::new(plan).write(
            &mut one,
            &request.method(),
            [b"", path.as_bytes()],
            &[],
            request.body().map(AsRef::as_ref),
        );
        let length = one.len();
        if length * plan.pipeline > MAX_BATCH_BYTES {
            return Err(WorkloadError(
                "the request times --pipeline is over 2 GiB: send less at once".into(),
            ));
        }
        let part = |number| Part { end: number * length, ..first };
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

//! The same request every time.

use std::rc::Rc;

use super::defaults::RequestDefaults;
use super::user::{User, Users, Workload, WorkloadError};
use crate::message::{Batch, BatchWriter};
use crate::plan::Plan;

const MAX_BATCH_BYTES: usize = 2 << 30;

pub struct Fixed(Batch);

impl Fixed {
    pub fn new(plan: &Plan) -> Result<Self, WorkloadError> {
        let (defaults, path) = (RequestDefaults::new(plan), plan.target.path());
        let (method, body) = (plan.request.method(), plan.request.body().map(AsRef::as_ref));
        let headers = defaults.headers.iter().map(|it| it.name().len() + it.value().len());
        let length = path.len() + headers.sum::<usize>() + body.map_or(0, <[u8]>::len);
        if length * plan.pipeline > MAX_BATCH_BYTES {
            let message = "the request times --pipeline is over 2 GiB: send less at once";
            return Err(WorkloadError(message.into()));
        }
        let mut writer = BatchWriter::with_capacity(length * plan.pipeline, defaults.headers.len());
        for _ in 0..plan.pipeline {
            defaults.write(&mut writer, &method, [b"", path.as_bytes()], &[], body);
        }
        let mut batch = writer.finish();
        batch.fixed = true;
        Ok(Self(batch))
    }
}

impl Workload for Fixed {
    fn users(&mut self) -> Result<Users, WorkloadError> {
        let batch = self.0.clone();
        Ok(Users::sharing(|| Rc::new(batch), |batch, _| batch.clone()))
    }

    fn sample(&self) -> Option<&Batch> {
        Some(&self.0)
    }
}

impl User for Rc<Batch> {
    fn requests(&mut self) -> Option<Rc<Batch>> {
        Some(self.clone())
    }
}

//! The flags that put a run, a sweep or a search on a cluster.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};
use clap::{Args, ValueEnum};

use crate::Plan;
use crate::cluster::{Cluster, Launcher};
use crate::plan::units::{parse_count, parse_duration};
use crate::study::{Local, Runner};

#[derive(Args, Clone)]
#[command(next_help_heading = "Cluster")]
pub struct EngineFlags {
    /// What starts the shards: mpi, slurm or kubernetes
    #[arg(long, value_name = "NAME", requires = "shards", hide_possible_values = true)]
    engine: Option<LauncherName>,
    /// How many shards share the load. -c, -R and -n are totals; -t is for each
    #[arg(long, value_name = "N", value_parser = parse_count, requires = "engine")]
    shards: Option<u64>,
    /// The machines for mpi or slurm, used in turn [default: the engine's choice]
    #[arg(long, value_name = "A,B", value_delimiter = ',', requires = "engine")]
    hosts: Vec<String>,
    /// For kubernetes, an image with this version of throng
    #[arg(long, value_name = "NAME", requires = "engine")]
    image: Option<String>,
    /// For kubernetes [default: that of kubectl's context]
    #[arg(long, value_name = "NAME", requires = "engine")]
    namespace: Option<String>,
    /// One more argument for mpirun, srun or kubectl; repeatable
    #[arg(long, value_name = "ARG", allow_hyphen_values = true, requires = "engine")]
    engine_arg: Vec<String>,
    /// Where throng is on the machines [default: as here; in an image, on PATH]
    #[arg(long, value_name = "PATH", requires = "engine")]
    remote_path: Option<String>,
    /// Time for shards to connect, and for pods to start [default: 2s; kubernetes 30s]
    #[arg(long, value_name = "TIME", value_parser = parse_duration, requires = "engine")]
    start_in: Option<Duration>,
    /// Also carry this file, which a script requires or opens; repeatable
    #[arg(long, value_name = "FILE", requires = "engine")]
    bring: Vec<PathBuf>,
}

#[derive(ValueEnum, Clone, Copy, PartialEq, Eq)]
enum LauncherName {
    Mpi,
    Slurm,
    #[value(alias = "k8s")]
    Kubernetes,
}

impl EngineFlags {
    pub fn input_files(&self) -> impl Iterator<Item = &Path> {
        self.bring.iter().map(PathBuf::as_path)
    }

    /// Returns `None` without `--engine`.
    pub fn cluster(&self) -> Result<Option<Cluster>> {
        const LONGEST_LEAD: Duration = Duration::from_secs(3600);
        let Self { hosts, image, namespace, .. } = self.clone();
        let Some((name, shards)) = self.engine.zip(self.shards) else { return Ok(None) };
        let launcher = match (name, image) {
            (LauncherName::Kubernetes, _) if !hosts.is_empty() => {
                bail!("Kubernetes chooses the machines: drop --hosts")
            }
            (LauncherName::Kubernetes, Some(image)) => Launcher::Kubernetes { image, namespace },
            (LauncherName::Kubernetes, None) => {
                bail!("--engine kubernetes needs an image with throng: add --image NAME")
            }
            (_, image) if image.is_some() || namespace.is_some() => {
                bail!("--image and --namespace are for --engine kubernetes: drop them")
            }
            (LauncherName::Mpi, _) => Launcher::Mpi { hosts },
            (LauncherName::Slurm, _) => Launcher::Slurm { hosts },
        };
        if self.start_in.is_some_and(|lead| lead > LONGEST_LEAD) {
            bail!("--start-in is out of range: give a time up to 1h");
        }
        Ok(Some(Cluster {
            launcher_args: self.engine_arg.clone(),
            program: self.remote_path.clone(),
            start_in: self.start_in,
            files: self.bring.clone(),
            on_output: super::quote,
            ..Cluster::new(launcher, shards)
        }))
    }

    /// What makes the runs of a sweep or a search, once it is known to fit the given `-c`.
    pub fn runner(&self, base: &Plan, connections: &[usize]) -> Result<Box<dyn Runner>> {
        let Some(cluster) = self.cluster()? else { return Ok(Box::new(Local)) };
        let plain = Plan { typed_flags: base.typed_flags.clone(), ..Plan::new("localhost")? };
        let fewest = connections.iter().copied().min().unwrap_or(cluster.shards as usize);
        let Plan { requests, pipeline, .. } = *base;
        cluster.validate(&Plan { connections: fewest.max(1), requests, pipeline, ..plain })?;
        Ok(Box::new(cluster))
    }
}

/// For a command that makes many runs.
pub fn refuse_sharding(base: &Plan) -> Result<()> {
    if base.shard.is_some() || base.start_at.is_some() {
        bail!("--shard and --start-at are for one run: to spread many, use --engine and --shards");
    }
    Ok(())
}

//! `tomatobot doctor`: listens as the node would, sends no goal, and says how to mend what it finds.

mod camera;
mod findings;
mod graph;

use std::io::Write;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures::{FutureExt, Stream, StreamExt};
use r2r::QosProfile;
use r2r::diagnostic_msgs::msg::{DiagnosticArray, DiagnosticStatus};

use super::camera::below;
use super::inputs::{self, Input};
use super::link::{self, Link};
use super::runtime::{self, Clock, SPIN};
use super::{node, parameters};
use crate::camera::{Message, TransformTree};
use crate::config::Config;
use crate::perception::Detectors;
use camera::Examination;
use findings::Findings;
use graph::Graph;

/// Listens for this long. Its parameters and remappings are the process's `--ros-args`, and should be the node's.
pub fn run(patience: Duration) -> Result<()> {
    runtime::block_on(async {
        let findings = examine(patience)?;
        write!(std::io::stdout(), "{findings}")?;
        findings.verdict()
    })
}

fn arrived<T>(stream: &mut (impl Stream<Item = T> + Unpin)) -> impl Iterator<Item = T> {
    // Tokio's budget would end the stream early.
    std::iter::from_fn(|| tokio::task::unconstrained(stream.next()).now_or_never()?)
}

fn examine(patience: Duration) -> Result<Findings> {
    // The node's own name, so that the same parameters and remappings apply.
    let mut ros = r2r::Node::create(super::arguments::context()?, node::NAME, "")?;
    let (config, name) = (Config::from_parameters(parameters::given(&ros))?, ros.fully_qualified_name()?);
    let mut findings = Findings::default();
    check_models(&config, &mut findings);
    let journal = node::open_journal(&config, &name)?;
    match journal.fault() {
        None => findings.ok("journal", journal.path().display()),
        Some(fault) => findings.problem("journal", fault, "set journal.path to a file that this user may write"),
    }
    if config.use_sim_time {
        ros.get_time_source().enable_sim_time(&mut ros)?;
    }

    let examination = |(name, camera)| Examination::new(name, camera, &config);
    let mut cameras = config.all_cameras().into_iter().map(examination).collect::<Result<Vec<_>>>()?;
    let link = |(name, arm): (String, _)| Link::new(&mut ros, &name, &link::jobs(&arm, &config), &[]);
    let mut links = config.all_arms().into_iter().map(link).collect::<r2r::Result<Vec<_>>>()?;
    let (mut news, _devices) = inputs::cameras(&mut ros, &config)?;
    let mut diagnostics = ros.subscribe::<DiagnosticArray>("/diagnostics", QosProfile::sensor_data())?;
    let (mut tree, mut bad_transform, mut statuses) = (TransformTree::default(), None, Vec::new());
    let (clock, started, own_part) = (Clock::of(&ros), Instant::now(), format!("{}: ", name.trim_start_matches('/')));
    while started.elapsed() < patience {
        ros.spin_once(SPIN);
        let now = clock.now();
        for input in arrived(&mut news) {
            match input {
                Input::Camera(_, Ok(Message::Transforms { transforms, is_static })) => {
                    let refusals = transforms.iter().filter_map(|one| tree.add(one, is_static, now).err());
                    bad_transform = refusals.fold(bad_transform, |_, last| Some(last));
                }
                Input::Camera(number, message) => cameras[number].hear(message, now),
                _ => {}
            }
        }
        cameras.iter_mut().for_each(|camera| camera.try_capture(&tree, now));
        links.iter_mut().for_each(|link| _ = link.check_servers());
        let is_ours = |report: &DiagnosticArray| report.status.iter().any(|part| part.name.starts_with(&own_part));
        statuses = arrived(&mut diagnostics).filter(is_ours).last().map_or(statuses, |report| report.status);
    }

    let graph = Graph::of(&ros)?;
    graph.check_clock(config.use_sim_time, clock.now(), &mut findings);
    graph.check_static_transforms(&mut findings);
    if let Some(cause) = bad_transform {
        findings.problem("tf", cause, "mend the node that publishes it");
    }
    cameras.iter().for_each(|camera| camera.report(&graph, &config, &mut findings));
    check_arms(&config, &links, &mut findings);
    check_running_node(&name, &statuses, &mut findings);
    Ok(findings)
}

fn check_models(config: &Config, findings: &mut Findings) {
    let open_and_time = || -> Result<_> {
        let (mut detectors, photo) = (Detectors::open(&config.models, config.runtime())?, crate::sample::photo());
        detectors.configure(config)?;
        detectors.detect(&photo)?;
        let started = Instant::now();
        detectors.detect(&photo)?;
        Ok((started.elapsed(), detectors))
    };
    match open_and_time() {
        Err(error) => findings.problem(
            "models",
            format!("{error:#}"),
            "set models, thresholds and device to what this machine has",
        ),
        Ok((time, detectors)) => {
            let line = format!("{} on {}: {time:.0?} a frame", config.models.join(" and "), detectors.device());
            if 2 * time > config.max_frame_age {
                findings.problem("models", line, "take a smaller model, more threads or a GPU, or raise max_frame_age");
            } else {
                findings.ok("models", line);
            }
        }
    }
}

fn check_arms(config: &Config, links: &[Link], findings: &mut Findings) {
    for ((name, arm), link) in config.all_arms().into_iter().zip(links) {
        let part = below(&name, "arm");
        if arm.workspace.is_none() {
            findings.problem(
                &part,
                "it has no workspace, so the node cannot be enabled",
                "set its workspace.min and workspace.max",
            );
        }
        for job in link::jobs(&arm, config) {
            let action = below(&name, job.name());
            if link.servers()[job as usize] {
                findings.ok(&part, format!("the action {action} is served"));
            } else {
                let mend = "start `tomatobot arm`, or a server of your own, in the node's namespace";
                findings.problem(&part, format!("nothing serves the action {action}"), mend);
            }
        }
    }
}

fn check_running_node(name: &str, statuses: &[DiagnosticStatus], findings: &mut Findings) {
    match statuses.iter().flat_map(|part| &part.values).find(|value| value.key == "device") {
        Some(device) => findings.ok("node", format!("{name} is running on {}", device.value)),
        None => findings.ok("node", format!("{name} is not running")),
    }
    for part in statuses.iter().filter(|part| part.level == DiagnosticStatus::ERROR as u8) {
        let mend =
            "see above; if all is well there, the node was given other arguments than these, or needs ~/enable again";
        findings.problem("node", format!("its {} says: {}", part.hardware_id, part.message), mend);
    }
}

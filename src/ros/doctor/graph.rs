//! Who publishes what, and how.

use std::collections::BTreeMap;
use std::time::Duration;

use r2r::qos::{DurabilityPolicy, ReliabilityPolicy};

use super::findings::Findings;

const PROFILE: &str = "give the camera's driver and the node launch/fastdds.xml in FASTRTPS_DEFAULT_PROFILES_FILE";

pub struct Graph {
    namespace: String,
    /// The type and quality of service of each topic's publishers.
    published: BTreeMap<String, Vec<(String, r2r::QosProfile)>>,
}

impl Graph {
    pub fn of(node: &r2r::Node) -> r2r::Result<Self> {
        let mut published = BTreeMap::new();
        for topic in node.get_topic_names_and_types()?.into_keys() {
            let all = node.get_publishers_info_by_topic(&topic, false)?;
            published.insert(topic, all.into_iter().map(|one| (one.topic_type, one.qos_profile)).collect());
        }
        Ok(Self { namespace: node.namespace()?.trim_end_matches('/').into(), published })
    }

    /// A topic's full name after this process's remappings, which r2r does not tell.
    pub fn resolve(&self, topic: &str) -> String {
        let full = |name: &str| if name.starts_with('/') { name.into() } else { format!("{}/{name}", self.namespace) };
        let arguments: Vec<_> = std::env::args().collect();
        let rules = arguments.windows(2).filter(|pair| ["-r", "--remap"].contains(&&*pair[0]));
        let mut rules = rules.filter_map(|pair| pair[1].split_once(":="));
        full(
            rules
                .find(|(from, _)| full(from.rsplit(':').next().unwrap_or(from)) == full(topic))
                .map_or(topic, |(_, to)| to),
        )
    }

    fn publishers(&self, topic: &str) -> &[(String, r2r::QosProfile)] {
        self.published.get(&self.resolve(topic)).map_or(&[], |all| all)
    }

    pub fn is_best_effort(&self, topic: &str) -> bool {
        self.publishers(topic).iter().any(|(_, qos)| qos.reliability == ReliabilityPolicy::BestEffort)
    }

    /// Says why nothing has come on a topic, which should carry this type of sensor_msgs.
    pub fn explain_silence(&self, part: &str, topic: &str, kind: &str, findings: &mut Findings) {
        let (name, kind) = (self.resolve(topic), format!("sensor_msgs/msg/{kind}"));
        let of_kind = self.published.iter().filter(|(_, all)| all.iter().any(|(other, _)| *other == kind));
        let others: Vec<_> = of_kind.map(|(other, _)| &**other).collect();
        let remap = match &others[..] {
            [] => "start the camera's driver, in the same ROS_DOMAIN_ID".into(),
            others => format!("remap it, with -r {topic}:=TOPIC, to one of {}", others.join(", ")),
        };
        match self.publishers(topic) {
            [] => findings.problem(part, format!("nothing publishes {name}"), remap),
            [(other, _), ..] if *other != kind => findings.problem(
                part,
                format!("{name} is {other}, not {kind}"),
                format!("set camera.source to match, or {remap}"),
            ),
            _ => findings.problem(
                part,
                format!("{name} has a publisher, but nothing arrives"),
                format!("see that it streams, and {PROFILE}"),
            ),
        }
    }

    pub fn explain_losses(&self, part: &str, topic: &str, share: f64, findings: &mut Findings) {
        let what = format!("{:.0}% of the frames on {} are lost", 100.0 * share, self.resolve(topic));
        findings.warning(
            part,
            what,
            format!("{PROFILE}; between hosts, publish reliably and set camera.source to compressed"),
        );
    }

    pub fn check_clock(&self, use_sim_time: bool, now: Duration, findings: &mut Findings) {
        match (use_sim_time, self.publishers("/clock")) {
            (true, _) if now.is_zero() => findings.problem(
                "clock",
                "use_sim_time is set, and no time has come on /clock",
                "start the simulator or the bag with its clock, or unset it",
            ),
            (false, [_, ..]) => findings.warning(
                "clock",
                "/clock is published, and use_sim_time is not set",
                "for a simulator or a bag, set it",
            ),
            _ => findings.ok("clock", if use_sim_time { "/clock" } else { "this machine's" }),
        }
    }

    pub fn check_static_transforms(&self, findings: &mut Findings) {
        let is_heard = |qos: &r2r::QosProfile| {
            qos.durability == DurabilityPolicy::TransientLocal && qos.reliability == ReliabilityPolicy::Reliable
        };
        if !self.publishers("/tf_static").iter().all(|(_, qos)| is_heard(qos)) {
            findings.problem(
                "tf",
                "a publisher of /tf_static cannot be heard",
                "make its QoS reliable and transient local",
            );
        }
    }
}

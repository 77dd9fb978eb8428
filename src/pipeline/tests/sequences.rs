//! Random events against two arms that pick and spray, watched from outside for anything forbidden.

use nalgebra::{Matrix3, Vector3};
use proptest::prelude::*;

use super::*;
use crate::camera::Intrinsics;
use crate::detect::BBox;
use crate::locate::{Form, Location};
use crate::perception::Observation;
use crate::testing::seeded;

/// In seconds.
const COOLDOWN: f64 = 3600.0;
const PRE_HARVEST: f64 = 864.0;
const HEARTBEAT: Duration = Duration::from_secs(2);
const CAP: usize = 3;

/// Each organ's class and place, and whether it may ever get a goal.
const ORGANS: [(&str, [f64; 2], bool); 9] = [
    ("red", [-0.3, -0.2], true),
    ("red", [0.3, -0.2], true),
    ("red", [0.0, -0.2], false), // in the keep-out box
    ("red", [0.0, 0.33], false), // outside both workspaces
    ("green", [-0.15, -0.2], false),
    ("changing", [0.15, -0.2], false),
    ("septoria", [-0.3, 0.1], true),
    ("septoria", [0.3, 0.1], true),
    ("septoria", [0.06, 0.28], false), // beside red fruit
];

#[derive(Clone, Debug)]
enum Event {
    Enable,
    Disable,
    Heartbeat,
    /// How many, how many milliseconds old, and whether tf has the lasting frame.
    Frames(u32, u64, bool),
    Wait(u64),
    End(usize, Ending, bool),
    /// The node's clock alone, by seconds.
    Jump(i64),
    Restart,
    BreakDisk(bool),
}

fn event() -> impl Strategy<Value = Event> {
    use Ending::*;
    let ending =
        prop::sample::select(vec![Done, Done, Done, Rejected, Unreachable, Failed, Expired, Cancelled, Fault, NoFlow]);
    prop_oneof![
        6 => Just(Event::Enable),
        1 => Just(Event::Disable),
        3 => Just(Event::Heartbeat),
        10 => (1..5u32, prop::sample::select(vec![0, 0, 0, 0, 1500]), prop::bool::weighted(0.9)).prop_map(|(n, age, map)| Event::Frames(n, age, map)),
        3 => prop::sample::select(vec![1, 1, 3, 40, 900, 3700]).prop_map(Event::Wait),
        8 => (0..2usize, ending, any::<bool>()).prop_map(|(arm, ending, shut)| Event::End(arm, ending, shut)),
        1 => prop::sample::select(vec![-5000, 5000, 100_000]).prop_map(Event::Jump),
        1 => Just(Event::Restart),
        1 => prop::bool::weighted(0.3).prop_map(Event::BreakDisk),
    ]
}

/// The robot around the pipeline, which knows the truth.
struct Watch {
    pipeline: Pipeline,
    folder: tempfile::TempDir,
    now: Duration,
    /// The seconds that have really passed.
    uptime: f64,
    frames: u64,
    newest: Duration,
    allowed_until: [Option<Duration>; 2],
    /// The organ that each arm is at, and the number of its dose.
    flights: [Option<(usize, Option<usize>)>; 2],
    /// The organ and the true time, unless the valve is known to have stayed shut.
    doses: Vec<Option<(usize, f64)>>,
    goals: [u32; 2],
    is_disk_broken: bool,
    has_sprayer: bool,
}

impl Watch {
    /// An arm that can pick does that first, so in some sequences one cannot.
    fn pipeline(folder: &std::path::Path, uptime: f64, has_sprayer: bool) -> Pipeline {
        let arm = |low: f64, high: f64| json!({"workspace": {"min": [low, -0.4, 0], "max": [high, 0.3, 2]}});
        let config = json!({
            "arms": {"left": arm(-1.0, 0.35), "right": arm(-0.35, 1.0)},
            "keep_out.post": {"min": [-0.02, -0.22, 0], "max": [0.02, -0.18, 2]},
            "treatments.septoria": copper(PRE_HARVEST / 86_400.0),
            "pick.max_tilt_degrees": 24,
            "arms.right.jobs": if has_sprayer { json!(["spray"]) } else { json!(["pick", "spray"]) },
        });
        let moment = Moment { uptime, ..Moment::default() };
        Pipeline::new(configured(config), Journal::open(folder.join("j"), Kind::Robot, "test", moment))
    }

    fn new(has_sprayer: bool) -> Self {
        // In memory, where a commit costs nothing.
        let folder = tempfile::tempdir_in("/dev/shm").unwrap();
        let (pipeline, now) = (Self::pipeline(folder.path(), 0.0, has_sprayer), Duration::from_secs(1_000_000));
        let (allowed_until, flights, doses, goals) = Default::default();
        Self {
            pipeline,
            folder,
            now,
            uptime: 0.0,
            frames: 0,
            newest: Duration::ZERO,
            allowed_until,
            flights,
            doses,
            goals,
            is_disk_broken: false,
            has_sprayer,
        }
    }

    fn pass(&mut self, time: Duration) {
        (self.now, self.uptime) = (self.now + time, self.uptime + time.as_secs_f64());
    }

    fn show(&mut self, age: Duration, has_map: bool) {
        self.pass(Duration::from_millis(33));
        if self.now - age <= self.newest {
            return;
        }
        (self.newest, self.frames) = (self.now - age, self.frames + 1);
        let observation = |&(class, [x, y], _): &(&str, [f64; 2], bool)| {
            let class = if class == "changing" { ["red", "turning"][self.frames as usize % 2] } else { class };
            let called = ClassScore { class: class.into(), score: 0.9 };
            let location = Location {
                position: Point3::new(x, y, 0.98),
                radius: 0.025,
                covariance: Matrix3::identity() * 1e-6,
                hidden: 0.0,
                patch: None,
            };
            let detection =
                Detection { bbox: BBox::around([x as f32, y as f32], [0.05; 2]), scores: vec![called.clone()], called };
            Observation {
                detection,
                form: if class == "septoria" { Form::Leaf } else { Form::Fruit },
                location: Ok(location),
            }
        };
        let camera = Intrinsics::new((16, 12), &[12.0, 0.0, 7.5, 0.0, 12.0, 5.5, 0.0, 0.0, 1.0], "", &[]).unwrap();
        let colour = RgbImage::from_pixel(16, 12, Rgb([140, 120, 60]));
        let frame =
            RgbdFrame::new(self.newest, colour, depth_from((16, 12), |_| 1.02), camera, Isometry3::identity()).unwrap();
        let frames = Frames(has_map.then(|| ("map".into(), Isometry3::identity())).into_iter().collect());
        let observations: Vec<_> = ORGANS.iter().map(observation).collect();
        self.pipeline.add(
            0,
            Sight {
                frame: &frame,
                observations: &observations,
                view: DepthView::of(&frame, &observations),
                frames: &frames,
            },
        );
    }

    fn happen(&mut self, event: Event) {
        let (now, path) = (self.now, self.folder.path().join("j"));
        match event {
            Event::Enable if self.pipeline.enable(now).is_ok() => self.allowed_until = [Some(now + HEARTBEAT); 2],
            Event::Enable => assert!(self.is_disk_broken),
            Event::Disable => (self.allowed_until, _) = ([None; 2], self.pipeline.disable()),
            Event::Heartbeat => {
                self.pipeline.heartbeat(now);
                self.allowed_until = self.allowed_until.map(|until| until.map(|_| now + HEARTBEAT));
            }
            Event::Frames(count, age, has_map) => {
                for _ in 0..count {
                    self.show(Duration::from_millis(age), has_map);
                    self.step();
                }
            }
            Event::Wait(seconds) => self.pass(Duration::from_secs(seconds)),
            Event::End(arm, ending, valve_stayed_shut) => {
                let Some((_, dose)) = self.flights[arm].take() else { return };
                if let Some(dose) =
                    dose.filter(|_| ending == Ending::Rejected || (valve_stayed_shut && ending != Ending::Done))
                {
                    self.doses[dose] = None;
                }
                if ending == Ending::Fault && self.pipeline.arms[arm].flight.is_some() {
                    self.allowed_until[arm] = None;
                }
                self.pipeline.finish(arm, Outcome { valve_stayed_shut, ..ending.into() }, now);
            }
            Event::Jump(seconds) if seconds > 0 => self.now += Duration::from_secs(seconds as u64),
            Event::Jump(seconds) => {
                (self.now, self.newest) = (now - Duration::from_secs(seconds.unsigned_abs()), Duration::ZERO);
                self.allowed_until = self.allowed_until.map(|until| until.map(|_| self.now + HEARTBEAT));
                self.pipeline.time_jumped(self.now);
            }
            Event::Restart => {
                (self.pipeline, self.allowed_until) =
                    (Self::pipeline(self.folder.path(), self.uptime, self.has_sprayer), [None; 2])
            }
            // SQLite cannot write while a folder has the name of its rollback file.
            Event::BreakDisk(is_broken) => {
                let in_the_way = path.with_file_name("j-journal");
                let _ = if is_broken { std::fs::create_dir(in_the_way) } else { std::fs::remove_dir(in_the_way) };
                self.is_disk_broken = is_broken;
            }
        }
        self.step();
    }

    fn step(&mut self) {
        self.allowed_until = self.allowed_until.map(|until| until.filter(|&until| self.now <= until));
        (0..2).for_each(|arm| self.pipeline.set_server(arm, [true; 2], self.flights[arm].is_some(), self.now));
        for (arm, order) in self.pipeline.step(self.now, Moment { uptime: self.uptime, ..Moment::default() }) {
            match order {
                Order::Send(goal, ..) => self.judge(arm, &goal),
                Order::Abandon => (self.flights[arm], self.allowed_until[arm]) = (None, None),
                Order::Cancel(_) | Order::Refine(..) => {}
            }
        }
    }

    fn judge(&mut self, arm: usize, goal: &Goal) {
        let organ = ORGANS
            .iter()
            .position(|(_, [x, y], _)| (goal.position.coords - Vector3::new(*x, *y, 0.98)).norm() < 1e-3)
            .unwrap();
        assert!(ORGANS[organ].2, "a forbidden target: {goal}");
        assert!(self.allowed_until[arm].is_some() && !self.is_disk_broken, "not enabled, or not on disk");
        assert!(self.now - self.newest <= Duration::from_secs(1) && goal.stamp == self.newest, "stale");
        assert!(
            self.flights[arm].is_none() && self.flights[1 - arm].is_none_or(|(other, _)| other != organ),
            "two at once"
        );
        let ages = |own: bool| {
            self.doses.iter().flatten().filter(move |dose| !own || dose.0 == organ).map(|dose| self.uptime - dose.1)
        };
        let dose = if goal.task.job() == Job::Spray {
            assert!(
                ages(true).all(|age| age >= COOLDOWN) && ages(false).filter(|&age| age < 86_400.0).count() < CAP,
                "a second dose"
            );
            self.doses.push(Some((organ, self.uptime)));
            Some(self.doses.len() - 1)
        } else {
            assert!(ages(false).all(|age| age >= PRE_HARVEST), "inside the pre-harvest interval");
            None
        };
        self.flights[arm] = Some((organ, dose));
        self.goals[goal.task.job() as usize] += 1;
    }
}

/// `./run soak` sets the count to 100,000.
#[test]
fn no_sequence_of_events_gives_a_forbidden_goal() {
    let cases = std::env::var("TOMATOBOT_SEQUENCES").map_or(2000, |count| count.parse().unwrap());
    let goals = std::cell::Cell::new([0; 2]);
    proptest!(ProptestConfig { cases, ..seeded() }, |(events in prop::collection::vec(event(), 10..80), has_sprayer in any::<bool>())| {
        let mut watch = Watch::new(has_sprayer);
        events.into_iter().for_each(|event| watch.happen(event));
        goals.set([0, 1].map(|job| goals.get()[job] + watch.goals[job]));
    });
    println!("{cases} sequences gave these picks and sprays: {:?}", goals.get());
    assert!(goals.get().iter().all(|&count| count > cases / 10), "too few goals to prove much");
}

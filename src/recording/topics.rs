//! Finds the camera among a bag's topics.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail};

use crate::camera::Stream;

/// Which of a rosbag's image topics to play.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Topics {
    /// A rosbag's colour images [default: the only ones with a camera_info]
    #[arg(long, value_name = "TOPIC")]
    pub color_topic: Option<String>,
    /// A rosbag's depth images [default: those nearest in name to the colour's, and aligned ones first]
    #[arg(long, value_name = "TOPIC")]
    pub depth_topic: Option<String>,
}

/// By stream.
pub struct Chosen {
    pub images: [Option<String>; 2],
    pub infos: [Option<String>; 2],
}

#[derive(Default)]
pub struct Survey {
    images: BTreeMap<String, Option<Stream>>,
    infos: BTreeSet<String>,
}

fn without_transport(topic: &str) -> &str {
    ["/compressed", "/compressedDepth"].iter().find_map(|ending| topic.strip_suffix(ending)).unwrap_or(topic)
}

/// image_transport's rule: `camera_info` is beside the image topic.
fn info_topic(images: &str) -> String {
    format!("{}/camera_info", without_transport(images).rsplit_once('/').map_or("", |(above, _)| above))
}

impl Survey {
    pub fn add_info(&mut self, topic: &str) {
        self.infos.insert(topic.into());
    }

    pub fn add_images(&mut self, topic: &str, stream: Option<Stream>) {
        self.images.insert(topic.into(), stream);
    }

    pub fn has_images(&self, topic: &str) -> bool {
        self.images.contains_key(topic)
    }

    pub fn has_camera(&self, asked: &Topics, needs_depth: bool) -> bool {
        let has = |stream, asked| !self.candidates(stream, asked).is_empty();
        has(Stream::Colour, &asked.color_topic) && (!needs_depth || has(Stream::Depth, &asked.depth_topic))
    }

    pub fn choose(&self, asked: &Topics, needs_depth: bool) -> Result<Chosen> {
        let colour = self.best(Stream::Colour, &asked.color_topic, |_| 0)?;
        let shared = |topic: &str| topic.split('/').zip(colour.split('/')).take_while(|(a, b)| a == b).count();
        let rank = |topic: &str| 2 * shared(topic) + usize::from(topic.contains("aligned"));
        let depth = needs_depth.then(|| self.best(Stream::Depth, &asked.depth_topic, rank)).transpose()?;
        let images = [Some(colour), depth];
        Ok(Chosen {
            images: images.map(|topic| topic.map(String::from)),
            infos: images.map(|topic| topic.map(info_topic)),
        })
    }

    fn candidates(&self, stream: Stream, asked: &Option<String>) -> Vec<&str> {
        let is_asked =
            |topic: &str| asked.as_ref().is_none_or(|name| name.trim_matches('/') == topic.trim_matches('/'));
        let suits = |(topic, kind): &(&String, &Option<Stream>)| {
            **kind == Some(stream) && is_asked(topic) && self.infos.contains(&info_topic(topic))
        };
        self.images.iter().filter(suits).map(|(topic, _)| &**topic).collect()
    }

    fn best(&self, stream: Stream, asked: &Option<String>, rank: impl Fn(&str) -> usize) -> Result<&str> {
        let name = ["color", "depth"][stream as usize];
        let (all, images) = (self.candidates(stream, asked), self.images.keys());
        let best = all.iter().map(|topic| rank(topic)).max().with_context(|| {
            let called = asked.as_ref().map_or(String::new(), |topic| format!(" on {topic}"));
            format!("it has no {name} images{called} with a camera_info beside them; its image topics are {images:?}")
        })?;
        // A compressed or rectified copy is the same camera, and the raw topic sorts before both.
        let mut tied: Vec<_> = all.into_iter().filter(|topic| rank(topic) == best).collect();
        tied.dedup_by_key(|topic| info_topic(topic));
        let [only] = tied[..] else { bail!("it has several cameras: choose among {tied:?} with --{name}-topic") };
        Ok(only)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn survey(cameras: &[&str]) -> Survey {
        let mut survey = Survey::default();
        survey.add_images("/tomatobot/debug_image", Some(Stream::Colour));
        for camera in cameras {
            for (topic, stream) in [
                ("color/image_raw", Some(Stream::Colour)),
                ("color/image_raw/compressed", Some(Stream::Colour)),
                ("infra1/image_rect_raw", None),
                ("depth/image_rect_raw", Some(Stream::Depth)),
                ("aligned_depth_to_color/image_raw/compressedDepth", Some(Stream::Depth)),
            ] {
                survey.add_images(&format!("/{camera}/{topic}"), stream);
                survey.add_info(&info_topic(&format!("/{camera}/{topic}")));
            }
        }
        survey
    }

    #[test]
    fn one_camera_needs_no_option_and_of_two_the_colour_topic_decides() {
        let alone = survey(&["a"]).choose(&Topics::default(), true).unwrap();
        assert_eq!(alone.images[0].as_deref(), Some("/a/color/image_raw"));
        assert_eq!(alone.infos[1].as_deref(), Some("/a/aligned_depth_to_color/camera_info"));

        let error = survey(&["a", "b"]).choose(&Topics::default(), true).err().unwrap().to_string();
        assert!(error.contains("/b/color/image_raw") && error.contains("--color-topic"), "{error}");
        let asked = Topics { color_topic: Some("b/color/image_raw".into()), depth_topic: None };
        assert!(
            survey(&["a", "b"]).choose(&asked, true).unwrap().images[1].as_ref().unwrap().starts_with("/b/aligned")
        );
    }
}

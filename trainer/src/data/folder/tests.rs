use image::{ImageEncoder, RgbImage};

use super::*;

const VOC: &str = "<annotation><filename>stale.jpg</filename><size><width>0</width><height>0</height></size><object>\
    <name> red </name><bndbox><xmin>10</xmin><ymin>5</ymin><xmax>30.0</xmax><ymax>15</ymax></bndbox></object></annotation>";
const BOX: [f32; 4] = [10.0, 5.0, 30.0, 15.0];

/// Reads a folder of these files. Each PNG is a 40x20 photo; a JPEG is one too, once its EXIF has turned it upright.
fn read(files: &[(&str, &str)], renames: &[&str]) -> DataSet {
    let root = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = root.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        if name.ends_with(".jpg") {
            let mut encoder = image::codecs::jpeg::JpegEncoder::new(std::fs::File::create(path).unwrap());
            let orientation_6 = b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x06\0\0\0\0\0\0\0";
            encoder.set_exif_metadata(orientation_6.to_vec()).unwrap();
            encoder.encode_image(&RgbImage::new(20, 40)).unwrap();
        } else if text.is_empty() && photo::is_photo(&path) {
            RgbImage::new(40, 20).save(path).unwrap();
        } else {
            std::fs::write(path, text).unwrap();
        }
    }
    DataSet::read(root.path(), &Renames { rename: renames.iter().map(|text| parse_rename(text).unwrap()).collect() })
        .unwrap()
}

fn assert_one_red_box(files: &[(&str, &str)]) -> LabelledPhoto {
    let mut set = read(files, &[]);
    assert_eq!((&set.problems[..], set.photos.len()), (&[][..], 1), "{files:?}");
    let labels: Vec<_> = set.photos[0].labels.iter().map(|label| (label.class.as_str(), label.bbox)).collect();
    assert_eq!(labels, [("red", BOX.into())], "{files:?}");
    set.photos.remove(0)
}

#[test]
fn voc_is_read_beside_the_photo_or_in_the_devkit_layout() {
    assert_one_red_box(&[("a.1.PNG", ""), ("a.1.xml", VOC)]);
    assert_one_red_box(&[
        ("JPEGImages/a.png", ""),
        ("Annotations/a.xml", &format!("\u{feff}{}", VOC.replace("><", ">\r\n<"))),
    ]);
}

#[test]
fn yolo_is_read_with_either_list_of_names_and_either_layout() {
    let (line, polygon) = ("1 0.5 0.5 0.5 0.5\r\n", "1 0.25 0.25 0.75 0.25 0.5 0.75");
    let wrong_paths = ("data.yaml", "train: elsewhere\nnames: [green, red]");
    assert_one_red_box(&[
        wrong_paths,
        ("images/train/a.png", ""),
        ("labels/train/a.txt", line),
        ("README.txt", "hello"),
    ]);
    assert_one_red_box(&[("classes.txt", "green\r\nred\r\n"), ("a.jpg", ""), ("a.txt", line)]);
    let photo = assert_one_red_box(&[
        ("data.yaml", "names:\n  1: red"),
        ("valid/images/a.png", ""),
        ("valid/labels/a.txt", polygon),
    ]);
    assert_eq!((photo.split, photo.labels[0].outline[0].len()), (Split::Validation, 3));
}

#[test]
fn coco_and_labelme_are_read_with_their_polygons() {
    let coco = r#"{"images": [{"id": 5329092476, "file_name": "x\\a.PNG", "width": 80, "height": 40}],
        "categories": [{"id": 1, "name": "red"}], "annotations": [
        {"image_id": 5329092476, "category_id": 1, "bbox": [20, 10, 40, 20], "segmentation": [[20, 10, 60, 10, 40, 30]]},
        {"image_id": 5329092476, "category_id": 1, "bbox": [0, 0, 9, 9], "segmentation": {"counts": [1]}, "iscrowd": 1}]}"#;
    let photo = assert_one_red_box(&[("train2017/a.png", ""), ("annotations/instances.json", coco)]);
    assert_eq!(photo.labels[0].outline, [[[10.0, 5.0], [30.0, 5.0], [20.0, 15.0]]]);
    for shape in
        [r#""rectangle", "points": [[30, 15], [10, 5]]"#, r#""polygon", "points": [[10, 5], [30, 5], [20, 15]]"#]
    {
        let json = format!(r#"{{"imageData": null, "shapes": [{{"label": "red", "shape_type": {shape}}}]}}"#);
        assert_one_red_box(&[("a.png", ""), ("a.json", &json)]);
    }
}

#[test]
fn boxes_end_on_the_upright_photo_whether_or_not_the_tool_knew_exif() {
    assert_one_red_box(&[("a.jpg", ""), ("a.xml", VOC)]);
    let sideways = r#"{"imageWidth": 20, "imageHeight": 40, "shapes": [{"label": "red", "shape_type": "rectangle", "points": [[5, 10], [15, 30]]}]}"#;
    assert_one_red_box(&[("a.jpg", ""), ("a.json", sideways)]);
    assert!(read(&[("a.png", ""), ("a.json", sideways)], &[]).problems[0].contains("20x40 image"));
}

#[test]
fn a_photo_labelled_in_two_formats_counts_once() {
    assert_one_red_box(&[("a.png", ""), ("a.xml", VOC), ("a.txt", "0 0.1 0.1 0.1 0.1"), ("classes.txt", "green")]);
}

#[test]
fn each_bad_file_is_named_and_the_rest_is_kept() {
    let outside = VOC.replace("30.0", "90");
    let files = [
        ("cut.png", ""),
        ("cut.xml", &VOC[..40]),
        ("junk.png", "junk"),
        ("junk.xml", VOC),
        ("lone.xml", VOC),
        ("wide.png", ""),
        ("wide.xml", &outside),
    ];
    let set = read(&files, &[]);
    for named in ["cut.xml", "junk.png", "no photo called lone", "wide.xml: cut the box"] {
        assert!(set.problems.iter().any(|problem| problem.contains(named)), "{named} in {:?}", set.problems);
    }
    assert_eq!((set.photos.len(), set.photos[0].labels[0].bbox.x1), (1, 40.0));
}

#[test]
fn classes_are_renamed_merged_and_dropped() {
    let files =
        [("a.png", ""), ("a.txt", "0 .5 .5 .2 .2\n1 .5 .5 .2 .2\n2 .5 .5 .2 .2"), ("classes.txt", "big\ncherry\nleaf")];
    let set = read(&files, &["big=red", "cherry=red", "leaf=", "typo=red"]);
    assert_eq!(set.photos[0].labels.iter().map(|label| &label.class).collect::<Vec<_>>(), ["red", "red"]);
    assert!(set.problems[0].contains("typo"));
}

#[test]
fn classes_that_differ_only_in_case_are_one_and_lone_carriage_returns_end_lines() {
    let lines = "0 0.5 0.5 0.5 0.5\r1 0.5 0.5 0.2 0.2\r";
    let set = read(&[("classes.txt", "Red\rred"), ("a.png", ""), ("a.txt", lines)], &[]);
    assert_eq!(set.photos[0].labels.iter().map(|label| &*label.class).collect::<Vec<_>>(), ["red", "red"]);
    assert_eq!(set.problems, [r#"took the class "Red" for "red""#]);
}

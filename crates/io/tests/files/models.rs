use crate::support::*;
use meltwatch_io::{check_model_output, load_model, model_kind, save_model};

#[test]
fn model_file_round_trips_and_states_its_kind() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("new/a.model");
    save_model(&path, "cat", &[1.5, 2.0]).unwrap();
    assert_eq!(load_model::<[f64; 2]>(&path, "cat").unwrap(), [1.5, 2.0]);
    assert_eq!(model_kind(&path).unwrap().as_deref(), Some("cat"));
    assert_eq!(model_kind(fixture("images/u16.png")).unwrap(), None);
    assert_eq!(load_model::<[f64; 2]>(&path, "dog").unwrap_err().path(), Some(path.as_path()));
}

#[test]
fn save_model_replaces_only_a_model_of_the_same_kind() {
    let directory = tempfile::tempdir().unwrap();
    let [model_path, text_path] = ["a.model", "notes.txt"].map(|name| directory.path().join(name));
    std::fs::write(&text_path, "notes").unwrap();
    save_model(&model_path, "cat", &1).unwrap();
    save_model(&model_path, "cat", &2).unwrap();
    assert!(save_model(&model_path, "dog", &3).is_err());
    assert!(save_model(&text_path, "cat", &3).is_err());
    assert!(check_model_output(directory.path(), "cat").is_err());
    assert_eq!(load_model::<i32>(&model_path, "cat").unwrap(), 2);
    assert_eq!(std::fs::read(&text_path).unwrap(), b"notes");
}

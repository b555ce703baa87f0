use super::*;
use std::collections::BTreeMap;

const NO_INPUTS: [&Path; 0] = [];

fn stage_outputs(root: &Path, job: &str, names: &[&str], content: &str) -> Result<OutputDirectory> {
    let directory = OutputDirectory::create(root, job, NO_INPUTS)?;
    names.iter().try_for_each(|name| directory.write(name, content))?;
    Ok(directory)
}

fn run_job(root: &Path, job: &str, names: &[&str], content: &str) -> Result<()> {
    let summary = serde_json::json!({"content": content});
    stage_outputs(root, job, names, content)?.finish(&summary, &Page::new("", ""))
}

/// Every file under `root`, with its content.
fn read_tree(root: &Path) -> BTreeMap<PathBuf, String> {
    let paths = fs::read_dir(root).unwrap().map(|entry| entry.unwrap().path());
    let read_entry = |path: PathBuf| match path.is_dir() {
        true => read_tree(&path),
        false => [(path.clone(), fs::read_to_string(path).unwrap())].into(),
    };
    paths.flat_map(read_entry).collect()
}

fn get_io_kind(error: Error) -> ErrorKind {
    let mut chain = std::iter::successors(std::error::Error::source(&error), |error| error.source());
    chain.find_map(|error| error.downcast_ref::<io::Error>()).unwrap().kind()
}

#[test]
fn rerun_replaces_only_its_previous_outputs() {
    let root = tempfile::tempdir().unwrap();
    let read = |name: &str| fs::read_to_string(root.path().join(name)).ok();
    run_job(root.path(), "job", &["masks/a.png", "masks/line\nbreak.png", "extra/b.png"], "first").unwrap();
    fs::write(root.path().join("masks/notes.txt"), "user").unwrap();

    run_job(root.path(), "job", &["masks/a.png"], "second").unwrap();
    assert_eq!(read("masks/a.png").unwrap(), "second");
    assert_eq!(read("masks/notes.txt").unwrap(), "user");
    assert_eq!(read("masks/line\nbreak.png"), None);
    assert!(!root.path().join("extra").exists() && !root.path().join(staging::STAGING).exists());
}

#[test]
fn files_of_users_and_other_jobs_are_not_replaced() {
    let root = tempfile::tempdir().unwrap();
    run_job(root.path(), "job", &["a.csv"], "first").unwrap();
    fs::write(root.path().join("parts.csv"), "user").unwrap();
    let expected = read_tree(root.path());
    for (job, name) in [("job", "parts.csv"), ("other", "b.csv")] {
        let error = run_job(root.path(), job, &[name], "second").unwrap_err();
        assert_eq!(get_io_kind(error), ErrorKind::AlreadyExists);
    }
    assert!(run_job(root.path(), "job", &["../a.csv"], "second").is_err());
    assert_eq!(read_tree(root.path()), expected);
}

#[test]
fn file_created_during_the_run_is_not_replaced() {
    let root = tempfile::tempdir().unwrap();
    let directory = stage_outputs(root.path(), "job", &["parts.csv"], "job").unwrap();
    fs::write(root.path().join("parts.csv"), "user").unwrap();
    let error = directory.finish(&serde_json::json!({}), &Page::new("", "")).unwrap_err();
    assert_eq!(get_io_kind(error), ErrorKind::AlreadyExists);
    assert_eq!(fs::read(root.path().join("parts.csv")).unwrap(), b"user");
}

#[test]
fn run_that_reads_its_previous_outputs_is_refused() {
    let root = tempfile::tempdir().unwrap();
    run_job(root.path(), "job", &["masks/a.png"], "first").unwrap();
    let expected = read_tree(root.path());
    for input in ["masks", "masks/../summary.json"] {
        let error = OutputDirectory::create(root.path(), "job", [root.path().join(input)]).unwrap_err();
        assert_eq!(get_io_kind(error), ErrorKind::AlreadyExists);
    }
    assert_eq!(read_tree(root.path()), expected);
    assert!(OutputDirectory::create(root.path(), "job", [root.path()]).is_ok());
}

#[test]
fn failed_run_leaves_the_previous_results() {
    let root = tempfile::tempdir().unwrap();
    run_job(root.path(), "job", &["a.csv", "masks/a.png"], "first").unwrap();
    fs::write(root.path().join("blocked"), "user").unwrap();
    let expected = read_tree(root.path());

    drop(stage_outputs(root.path(), "job", &["a.csv"], "second").unwrap());
    assert_eq!(read_tree(root.path()), expected);
    // This one fails while publishing: `blocked` is a file, so it cannot become a directory.
    assert!(run_job(root.path(), "job", &["a.csv", "b.csv", "blocked/a.png"], "second").is_err());
    assert_eq!(read_tree(root.path()), expected);
}

#[test]
fn crash_before_the_commit_is_rolled_back_by_the_next_run() {
    let root = tempfile::tempdir().unwrap();
    run_job(root.path(), "job", &["a.csv", "masks/a.png"], "first").unwrap();
    let expected = read_tree(root.path());

    let mut directory = stage_outputs(root.path(), "job", &["a.csv", "b.csv"], "second").unwrap();
    let staging = directory.staging.take().unwrap();
    drop(staging.move_files(&directory.manifest()).unwrap());
    std::mem::forget(staging);
    drop(directory);
    assert_eq!(fs::read(root.path().join("a.csv")).unwrap(), b"second");

    drop(OutputDirectory::create(root.path(), "job", NO_INPUTS).unwrap());
    assert_eq!(read_tree(root.path()), expected);
}

#[test]
fn second_run_is_refused_while_the_directory_is_locked() {
    let root = tempfile::tempdir().unwrap();
    let first = stage_outputs(root.path(), "job", &["a.csv"], "first").unwrap();
    assert_eq!(get_io_kind(run_job(root.path(), "job", &[], "second").unwrap_err()), ErrorKind::ResourceBusy);
    first.finish(&serde_json::json!({}), &Page::new("", "")).unwrap();
    assert_eq!(fs::read(root.path().join("a.csv")).unwrap(), b"first");
}

#[test]
fn resumed_directory_extends_the_previous_run_in_place() {
    let root = tempfile::tempdir().unwrap();
    let exists = |name: &str| root.path().join(name).exists();
    run_job(root.path(), "job", &["a.png", "b.png"], "first").unwrap();
    let directory = OutputDirectory::resume(root.path(), "job", NO_INPUTS).unwrap();
    directory.write("c.png", "second").unwrap();
    directory.remove_where(|name| name == "b.png").unwrap();
    assert_eq!(["a.png", "b.png", "c.png"].map(exists), [true, false, true]);
    drop(directory);
    run_job(root.path(), "job", &[], "third").unwrap();
    assert_eq!(["a.png", "c.png"].map(exists), [false, false]);
}

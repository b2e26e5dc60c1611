use serde_json::json;

use super::{containers::zip, *};

fn tar(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, bytes) in members {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        archive.append_data(&mut header, name, *bytes).unwrap();
    }
    archive.into_inner().unwrap()
}

fn bzip2(bytes: &[u8]) -> Vec<u8> {
    let mut packer = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    packer.write_all(bytes).unwrap();
    packer.finish().unwrap()
}

#[test]
fn a_table_is_read_from_any_container() {
    let text = "t,v\n1,5\n2,6\n";
    let tarred = tar(&[("./a.csv", text.as_bytes())]);
    let mut deflated = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    deflated.start_file("a.csv", zip::write::SimpleFileOptions::default()).unwrap();
    deflated.write_all(text.as_bytes()).unwrap();
    for form in [
        [bzip2(&text.as_bytes()[..8]), bzip2(&text.as_bytes()[8..])].concat(),
        include_bytes!("../../../../../testdata/tables/table.csv.xz").to_vec(),
        deflated.finish().unwrap().into_inner(),
        zip(&[("__MACOSX/._a.csv", "\0\0".into()), ("a.csv", text.into()), ("README.md", "Hello".into())]),
        bzip2(&tarred),
        zstd::encode_all(&tarred[..], 1).unwrap(),
        tar(&[("a.csv.gz", &gzip(text))]),
        tarred,
    ] {
        assert_eq!(column(&source("export", form, "time: t").rows("data"), "v"), json!([5, 6]));
    }
    assert_eq!(column(&source("a.csv", "BZh,n\nx,1\n", "").rows("data"), "BZh"), json!(["x"]));
}

#[test]
fn members_are_read_like_files() {
    let bytes =
        tar(&[("site=b/2.csv", b"t,v\n2,x\n4,y\n"), ("site=a/1.jsonl", br#"{"t":3,"v":"z"}"#), ("notes.txt", b"Hi")]);
    assert_problem(&source("a.tar", &bytes, "time: t"), "cannot read a.tar/notes.txt: there is no field `t`");
    assert_problem(&source("a.tar", &bytes, "members: '*.tsv'"), "it has `site=b/2.csv`");
    let rows = source("a.tar", &bytes, "time: t, members: 'site=*', file_field: file").rows("data");
    assert_eq!(column(&rows, "site"), json!(["b", "a", "b"]));
    assert_eq!(rows[1], json!({"t": 3, "v": "z", "site": "a", "file": "a.tar/site=a/1.jsonl"}));
}

#[test]
fn an_archive_that_is_damaged_nested_or_too_large_is_refused() {
    let zipped = zip(&[("a.csv", "t,v\n1,5\n".into())]);
    assert_problem(&source("a.zip", &zipped[..50], ""), "the zip archive is damaged or cut short");
    let mut changed = zipped.clone();
    changed[41] = b'6';
    assert_problem(&source("a.zip", changed, ""), "cannot read a.zip");
    assert_problem(&source("a.tar", tar(&[("a.zip", &zipped)]), ""), "an archive inside an archive");
    assert_problem(&source("a.tar", &tar(&[("a.csv", &[b'1'; 900])])[..1000], ""), "cut short");
    let sent = weir_formats::transcribe_message(&tar(&[("a.csv", b"t\n1\n")]), &Default::default(), 1 << 20);
    assert!(sent.unreadable[0].reason.contains("a tar archive"));
    let mut header = tar::Header::new_gnu();
    header.set_path("a.csv").unwrap();
    header.set_size(1 << 32);
    header.set_cksum();
    assert_problem(&source("a.tar.bz2", bzip2(header.as_bytes()), ""), "more than the limit of 200 times its size");
}

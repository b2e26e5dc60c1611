//! The files of a bundle that start it, and that say how.

use weir_core::expr::placeholders;

use super::{Bundle, IMAGE_FOLDER, PIPELINE_FOLDER, image::OUTPUT_FOLDER};

/// Lower-case letters, digits and single dashes, which systemd, Docker and a shell all take as they are.
pub fn plain_name(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let name = words.collect::<Vec<_>>().join("-").to_lowercase();
    if name.is_empty() { "pipeline".to_owned() } else { name }
}

/// Each file's name and text.
pub fn files(bundle: &Bundle) -> [(String, String); 5] {
    let Bundle { name, is_live, .. } = bundle;
    let top_file = bundle.place_of(&bundle.top_file);
    let top_file = top_file.iter().map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/");
    let by_kind = |live: &str, finite: &str| if *is_live { live } else { finite }.replace("NAME", name);
    let variable = |(name, users): (&String, &std::collections::BTreeSet<String>)| {
        format!("\n# For {}\n{name}=\n", one_line(&users.iter().cloned().collect::<Vec<_>>().join(", ")))
    };
    let variables: String = bundle.variables.iter().map(variable).collect();
    let notes: String = bundle.notes.iter().map(|note| format!("- {}\n", one_line(note))).collect();
    let title = one_line(&bundle.title);
    let has_volume = *is_live || bundle.image.has_output;
    let volume = if has_volume { format!(" --volume {name}:/var/lib/weir") } else { String::new() };
    let published = bundle.image.ports.iter().map(|port| format!(" --publish {}:{}", port.outside, port.inside));
    let values = [
        ("name", name.clone()),
        ("version", env!("CARGO_PKG_VERSION").to_owned()),
        ("platform", format!("{} on {}", std::env::consts::OS, std::env::consts::ARCH)),
        // In a unit, `%` starts a specifier and a last `\` joins the next line.
        ("unit_title", title.replace('%', "%%").replace('\\', "/")),
        ("title", title),
        ("quoted_file", format!("'{}'", top_file.replace('\'', r"'\''"))),
        ("file", one_line(&top_file)),
        ("service", by_kind(include_str!("templates/live.service"), "Type=oneshot\nExecStart=/opt/weir/NAME/run\n")),
        ("image", image_lines(bundle, has_volume)),
        ("arguments", by_kind(r#", "--state", "/var/lib/weir""#, "")),
        ("state", if bundle.keeps_state { include_str!("templates/state.sh") } else { "" }.to_owned()),
        (
            "attaching",
            if bundle.keeps_state { include_str!("templates/attaching.md") } else { "" }.replace("NAME", name),
        ),
        ("start", by_kind("enable --now", "start")),
        ("options", volume + &published.collect::<String>()),
        ("about_image", about_image(bundle)),
        ("variables", if variables.is_empty() { "# It needs none.\n".to_owned() } else { variables }),
        ("notes", if notes.is_empty() { notes } else { format!("\n## Notes\n\n{notes}") }),
    ];
    let fill = |template: &str| {
        let mut text = String::new();
        let mut copied = 0;
        for (range, name) in placeholders(template) {
            if let Some((_, value)) = values.iter().find(|(known, _)| *known == name) {
                text.extend([&template[copied..range.start], value]);
                copied = range.end;
            }
        }
        format!("{}\n", (text + &template[copied..]).trim_end())
    };
    [
        ("run".to_owned(), fill(include_str!("templates/run.sh"))),
        (format!("{name}.service"), fill(include_str!("templates/unit.service"))),
        ("Dockerfile".to_owned(), fill(include_str!("templates/image.dockerfile"))),
        ("environment.example".to_owned(), fill(include_str!("templates/environment.txt"))),
        ("README.md".to_owned(), fill(include_str!("templates/guide.md"))),
    ]
}

/// The lines of the Dockerfile that depend on the pipeline.
fn image_lines(Bundle { image, .. }: &Bundle, has_volume: bool) -> String {
    let mut lines = String::new();
    if !image.texts.is_empty() {
        lines += "# The same pipeline, but it listens beyond the container's loopback and writes to the volume.\n";
        lines += &format!("COPY --chown=weir {IMAGE_FOLDER}/{PIPELINE_FOLDER} /opt/weir/{PIPELINE_FOLDER}\n");
    }
    if !image.seeds.is_empty() {
        lines += &format!("COPY --chown=weir {IMAGE_FOLDER}/output {OUTPUT_FOLDER}\n");
    }
    lines.extend(image.ports.iter().map(|port| format!("EXPOSE {}\n", port.inside)));
    lines + if has_volume { "VOLUME /var/lib/weir\n" } else { "" }
}

fn about_image(Bundle { image, .. }: &Bundle) -> String {
    let mut text = String::from("In a container, `localhost` is the container itself.\n");
    if image.has_output {
        text += &format!("Output with a relative path goes to `{OUTPUT_FOLDER}`, which is in the volume.\n");
    }
    if !image.ports.is_empty() {
        text += "The pipeline listens on all of the container's addresses, and `--publish` says who can reach it from outside.\n";
    }
    if !image.texts.is_empty() {
        text += &format!("The image runs the copy of the pipeline in `{IMAGE_FOLDER}/`, so make any edit there too.\n");
    }
    text
}

fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}

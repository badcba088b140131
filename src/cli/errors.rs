//! How an error reads on the command line.

/// The library's errors name its fields and arguments, which the command line sets by these flags.
const FLAGS: [(&str, &str); 9] = [
    ("Cluster::shards", "--shards"),
    ("Cluster::files", "--bring"),
    ("Cluster::start_in", "--start-in"),
    ("Cluster::program", "--remote-path"),
    ("Launcher::hosts", "--hosts"),
    ("compare::baseline", "--baseline"),
    ("compare::max_regression", "--max-regression"),
    ("compare::prices", "--price"),
    ("sweep::earlier", "--resume"),
];

pub fn with_flag_names(message: String) -> String {
    FLAGS.iter().fold(message, |message, (field, flag)| message.replace(field, flag))
}

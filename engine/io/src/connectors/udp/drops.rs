//! Counts the datagrams that the system has dropped because a socket's buffer was full. Only Linux tells.

use std::{
    fs,
    net::SocketAddr,
    time::{Duration, Instant},
};

const BETWEEN_LOOKS: Duration = Duration::from_secs(5);

pub struct Drops {
    own: SocketAddr,
    reported: u64,
    looked: Instant,
}

impl Drops {
    pub fn at(own: SocketAddr) -> Drops {
        Drops { own, reported: 0, looked: Instant::now() }
    }

    /// How many more have been dropped, if any have and it is time to look.
    pub fn news(&mut self) -> Option<u64> {
        if self.looked.elapsed() < BETWEEN_LOOKS {
            return None;
        }
        self.looked = Instant::now();
        let table = fs::read_to_string(if self.own.is_ipv4() { "/proc/net/udp" } else { "/proc/net/udp6" }).ok()?;
        let dropped = dropped_in(&table, self.own)?;
        dropped.checked_sub(std::mem::replace(&mut self.reported, dropped)).filter(|more| *more > 0)
    }
}

/// The table spells an address as words of 32 bits in the machine's own byte order, and has the drops last.
fn dropped_in(table: &str, own: SocketAddr) -> Option<u64> {
    let octets = match own {
        SocketAddr::V4(own) => own.ip().octets().to_vec(),
        SocketAddr::V6(own) => own.ip().octets().to_vec(),
    };
    let words: String = octets.as_chunks().0.iter().map(|word| format!("{:08X}", u32::from_ne_bytes(*word))).collect();
    let address = format!("{words}:{:04X}", own.port());
    let row = table.lines().find(|row| row.split_whitespace().nth(1) == Some(&address))?;
    row.split_whitespace().last()?.parse().ok()
}

#[cfg(target_os = "linux")]
#[test]
fn what_overflows_a_socket_is_counted_once() {
    let socket = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    socket2::SockRef::from(&socket).set_recv_buffer_size(4096).unwrap();
    socket.set_nonblocking(true).unwrap();
    let own = socket.local_addr().unwrap();
    (0..100).for_each(|_| _ = socket.send_to(&[0; 1000], own).unwrap());
    let received = std::iter::from_fn(|| socket.recv(&mut [0; 1000]).ok()).count() as u64;
    let mut drops = Drops::at(own);
    for expected in [Some(100 - received), None] {
        drops.looked -= BETWEEN_LOOKS;
        assert_eq!(drops.news(), expected);
    }
}

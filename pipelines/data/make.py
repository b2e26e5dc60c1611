"""Makes up the data of the examples named in `main`, and writes it beside this file. Every run gives the same bytes."""

import csv
import json
import math
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random

FOLDER = Path(__file__).parent
MORNING = datetime(2025, 3, 14, 9, tzinfo=UTC)
MINUTE, HOUR = 60, 3600

Row = tuple[float, *tuple[object, ...]]


def stamp(seconds: float) -> str:
    return f"{MORNING + timedelta(seconds=int(seconds)):%Y-%m-%dT%H:%M:%SZ}"


def write_table(name: str, header: str, rows: Iterable[Sequence[object]]) -> None:
    with (FOLDER / name).open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header.split(","), *rows])


def write_events(name: str, header: str, rows: list[Row]) -> None:
    """Each row begins with its time, in seconds after `MORNING`."""
    write_table(name, header, [(stamp(row[0]), *row[1:]) for row in sorted(rows, key=lambda row: row[0])])


def card_fraud(random: Random) -> None:
    """Forty cards are used at home. Six of them fly, and three are copied and used far away."""
    cities = {
        "London": (51.51, -0.13),
        "Paris": (48.86, 2.35),
        "Madrid": (40.42, -3.70),
        "Berlin": (52.52, 13.40),
        "Rome": (41.90, 12.50),
        "Lisbon": (38.72, -9.14),
    }
    names = list(cities)
    rows: list[Row] = []

    def pay(time: float, card: int, city: str, channel: str) -> None:
        lat, lon = (round(degrees + random.uniform(-0.03, 0.03), 3) for degrees in cities[city])
        rows.append((time, f"card-{card:02}", channel, city, lat, lon, round(random.lognormvariate(3, 0.8), 2)))

    for card in range(1, 41):
        city, away = random.sample(names, 2)
        time = random.uniform(0, HOUR)
        for payment in range(10):
            pay(time, card, city, "shop")
            if random.random() < 0.2:
                pay(time + random.uniform(MINUTE, 15 * MINUTE), card, random.choice(names), "online")
            if card % 13 == 0 and payment == card // 5:
                pay(time + random.uniform(8 * MINUTE, 16 * MINUTE), card, away, "shop")
            if card % 6 == 0 and payment == 4:
                city, time = away, time + 4 * HOUR
            time += random.uniform(20 * MINUTE, 80 * MINUTE)
    write_events("payments.csv", "time,card,channel,city,lat,lon,amount", rows)


def taxi_routes(random: Random) -> None:
    """Three hours of trips. A match at the stadium ends halfway through."""
    places_km = {
        "Airport": (16, -7),
        "Centre": (0, 0),
        "Harbour": (-4, -3),
        "Museum": (1, 3),
        "Old Town": (-2, 1),
        "Stadium": (6, 6),
        "Station": (2, -1),
    }
    rows: list[Row] = []

    def drive(time: float, start: str) -> None:
        end = random.choice([place for place in places_km if place not in (start, "Stadium")])
        fare = round(3 + 1.8 * math.dist(places_km[start], places_km[end]) * random.uniform(1, 1.3), 1)
        tip = round(fare * random.choice([0, 0.1, 0.15, 0.2]), 1)
        rows.append((time, start, end, *((0.0, 0.0) if random.random() < 0.02 else (fare, tip))))

    for _ in range(1200):
        drive(random.uniform(0, 3 * HOUR), random.choices(list(places_km), [2, 6, 2, 2, 3, 0.3, 5])[0])
    for _ in range(200):
        drive(random.gauss(100 * MINUTE, 8 * MINUTE), "Stadium")
    write_events("trips.csv", "time,pickup,dropoff,fare,tip", rows)


def alert_triage(random: Random) -> None:
    """Two tools repeat themselves for four hours. On three hosts, malware follows an exploit."""
    hosts = [(f"10.0.0.{10 + n}", f"web-{n}", "shop", n == 1) for n in range(1, 5)]
    hosts += [(f"10.0.1.{10 + n}", f"db-{n}", "data", True) for n in range(1, 3)]
    hosts += [(f"10.0.2.{10 + n}", f"laptop-{n}", "office", False) for n in range(1, 7)]
    write_table("hosts.csv", "ip,host,team,critical", [(*host[:3], str(host[3]).lower()) for host in hosts])
    network: list[tuple[float, str, str, str]] = []
    endpoint: list[Row] = []

    def on_network(time: float, ip: str, category: str, signature: str) -> None:
        network.extend((time + 7 * repeat, ip, category, signature) for repeat in range(random.randint(2, 9)))

    def on_endpoint(time: float, ip: str, category: str, detection: str) -> None:
        endpoint.extend((time + 20 * repeat, ip, category, detection) for repeat in range(random.randint(1, 4)))

    for _ in range(50):
        on_network(random.uniform(0, 4 * HOUR), random.choice(hosts)[0], "Scan", "Port scan")
    for _ in range(25):
        on_endpoint(random.uniform(0, 4 * HOUR), random.choice(hosts)[0], "POLICY", "Unsigned program")
    for minute, host in [(12, 1), (66, 3), (140, 2), (201, 3)]:
        on_network(minute * MINUTE, hosts[host][0], "Exploit", "Path traversal")
    for minute, host, minutes_later in [(35, 0, 4), (95, 7, 40), (118, 4, 9), (190, 9, 2)]:
        on_network(minute * MINUTE, hosts[host][0], "Exploit", "Remote code execution")
        on_endpoint((minute + minutes_later) * MINUTE, hosts[host][0], "MALWARE", "Reverse shell")
    write_events("endpoint.csv", "detected,address,class,detection", endpoint)
    with (FOLDER / "network.jsonl").open("w", newline="") as file:
        for time, ip, category, signature in sorted(network):
            alert = {"timestamp": stamp(time), "dest_ip": ip, "alert": {"category": category, "signature": signature}}
            print(json.dumps(alert, separators=(",", ":")), file=file)


def trending_words(random: Random) -> None:
    """Two hours of small talk, with three pieces of news."""
    openings = ["Just saw the", "Thinking about the", "So much for the", "Look at the", "What about the"]
    topics = ["coffee", "weather", "traffic", "football", "music", "lunch", "weekend", "garden"]
    times = [(random.uniform(0, 2 * HOUR), random.choice(topics)) for _ in range(1200)]
    for minute, topic, posts in [(45, "eclipse", 70), (75, "blackout", 45), (100, "football", 80)]:
        times += [(minute * MINUTE + random.triangular(0, 12 * MINUTE, MINUTE), topic) for _ in range(posts)]
    write_events("posts.csv", "time,text", [(time, f"{random.choice(openings)} {topic}") for time, topic in times])


def noisy_sensors(random: Random) -> None:
    """A fridge at 5 °C. Each opening has its minute, the door sensor's trust in it, and how warm the fridge gets."""
    openings = [(20, 0.95, 6.5), (55, 0.9, 10.5), (95, 0.3, 5.0), (130, 0.95, 8.3), (170, 0.6, 9.6), (205, 0.4, 9.0)]
    readings: list[Row] = []
    for minute in range(240):
        true = next((warmth for start, _, warmth in openings if start < minute <= start + 7), 5.0)
        readings.append((minute * MINUTE, round(random.gauss(true, 0.5), 1)))
    write_events("fridge.csv", "time,temperature", readings)
    write_events("door.csv", "time,trust", [(minute * MINUTE + 30, trust) for minute, trust, _ in openings])


def machine_anomalies(random: Random) -> None:
    """Three machines, each with its own level. There are four knocks, and the pump's bearing wears after five hours."""
    knocks = {("fan", 90), ("press", 170), ("pump", 215), ("fan", 400)}
    rows: list[Row] = []
    for machine, level, spread in [("fan", 2.0, 0.1), ("pump", 4.5, 0.2), ("press", 8.0, 0.4)]:
        for minute in range(480):
            excess = 9 if (machine, minute) in knocks else 2 if machine == "pump" and minute >= 300 else 0
            rows.append((minute * MINUTE, machine, round(random.gauss(level + excess * spread, spread), 2)))
    write_events("vibration.csv", "time,machine,vibration", rows)


def ad_campaigns(random: Random) -> None:
    """A hundred campaigns of ten ads each."""
    ads = random.sample(range(1, 1001), 1000)
    write_table("ads.csv", "ad_id,campaign_id", sorted((ad, f"c{n // 10:02}") for n, ad in enumerate(ads)))


def linear_road(random: Random) -> None:
    """Twenty minutes on six miles of road. Segment 1 is jammed, and two cars collide in segment 4."""
    feet_per_mile, segments, end = 5280, 6, 20 * MINUTE
    crash_feet, crash_from, crash_until = 4 * feet_per_mile + 2000, 10 * MINUTE, 15 * MINUTE
    rows: list[tuple[int, ...]] = []
    for car in range(1, 481):
        time, feet, lane = random.randrange(end), random.randrange(feet_per_mile), random.randint(1, 3)
        exit_segment = random.randint(2, segments - 1)
        if car <= 2:
            time, feet, lane, exit_segment = crash_from + car, crash_feet, 2, segments - 1
        while time < end:
            segment, is_blocked = feet // feet_per_mile, crash_from <= time < crash_until
            is_slow = segment == 1 or (segment == 4 and is_blocked)
            speed = 0 if car <= 2 and is_blocked else random.randint(18, 36) if is_slow else random.randint(50, 70)
            next_feet = feet + speed * feet_per_mile // 120
            is_leaving = next_feet // feet_per_mile > exit_segment
            rows.append((time, car, speed, 4 if is_leaving else lane, segment, feet))
            if is_leaving:
                break
            time, feet = time + 30, next_feet
    write_table("positions.csv", "time,car,speed,lane,segment,position", sorted(rows))


def open_orders(random: Random) -> None:
    changes: list[tuple[float, str, str, dict[str, object]]] = []
    regions = ["North", "East", "South", "West"]
    for customer in range(1, 13):
        changes.append((0, "customers", "r", {"id": customer, "region": random.choice(regions)}))
    for customer in (3, 8):
        changes.append((random.uniform(0, HOUR), "customers", "u", {"id": customer, "region": "West"}))
    for number in range(1, 61):
        placed = random.uniform(1, HOUR)
        order = {"id": number, "customer": random.randint(1, 12), "total": f"{random.uniform(5, 400):.2f}"}
        changes.append((placed, "orders", "c", order | {"status": "open"}))
        fate, later = random.random(), placed + random.uniform(MINUTE, 20 * MINUTE)
        if fate < 0.5:
            changes.append((later, "orders", "u", order | {"status": "shipped"}))
        elif fate < 0.6:
            changes.append((later, "orders", "d", {"id": number}))
    with (FOLDER / "changes.jsonl").open("w") as file:
        for time, table, op, row in sorted(changes, key=lambda change: change[0]):
            before, after = (row, None) if op == "d" else (None, row)
            envelope = {"ts": stamp(time), "source": {"table": table}, "op": op, "before": before, "after": after}
            print(json.dumps(envelope, separators=(",", ":")), file=file)


def money_rings(random: Random) -> None:
    accounts = [f"A{number}" for number in range(10, 60)]
    rows: list[Row] = []
    for _ in range(400):
        time, (payer, payee) = random.uniform(0, 8 * HOUR), random.sample(accounts, 2)
        rows.append((time, payer, payee, round(random.lognormvariate(5, 1), 2)))
    for length, start, is_closed in [(3, HOUR, True), (5, 4 * HOUR, True), (4, 6 * HOUR, False)]:
        ring, amount, time = random.sample(accounts, length + 1), random.uniform(8000, 20000), float(start)
        for payer, payee in zip(ring, [*ring[1:-1], ring[0] if is_closed else ring[-1]], strict=False):
            rows.append((time, payer, payee, round(amount, 2)))
            amount, time = amount * random.uniform(0.96, 0.99), time + random.uniform(5, 20) * MINUTE
    write_events("transfers.csv", "time,payer,payee,amount", rows)


def main() -> None:
    for make in [
        card_fraud,
        taxi_routes,
        alert_triage,
        trending_words,
        noisy_sensors,
        machine_anomalies,
        ad_campaigns,
        linear_road,
        open_orders,
        money_rings,
    ]:
        make(Random(make.__name__))


if __name__ == "__main__":
    main()

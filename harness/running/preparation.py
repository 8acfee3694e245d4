"""The first phase of a run: every instance's data is loaded, checked and stored before anything is solved."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from itertools import groupby

from harness.data.dataset import Dataset
from harness.data.loading import fingerprint
from harness.engine.task import located
from harness.errors import InputError
from harness.execution.codec import decode, encode
from harness.execution.jobs import Prepare, outcome_of, payload_of
from harness.execution.messages import Payload, Reply
from harness.execution.pool import MOST_IN_BATCH, JobQueue
from harness.proof.evidence import Outcome, Role, Route
from harness.running.keys import StoreKeys
from harness.running.store import Store
from harness.suite.instance import Instance, Suite

Sourced = tuple[Instance, str, Payload | None]  # with a key for its source, and the data if that is at hand


@dataclass(frozen=True)
class Prepared:
    """Where the store has an instance's data, and its routes. `stopped` stands for every solve if set."""

    data_key: str
    routes: tuple[Route, ...]
    data_bytes: int = 0
    preferred_solvers: tuple[str, ...] = ()
    stopped: Outcome | None = None


def prepare_all(
    suite: Suite, queue: JobQueue, store: Store, keys: StoreKeys, advance: Callable[[], None]
) -> list[Prepared]:
    """Raise the InputError of the first bad instance, whichever worker meets one first."""
    instances = suite.instances
    prepared: dict[int, Prepared] = {}
    errors: dict[int, InputError] = {}

    def receive(number: int, key: str, reply: Reply) -> None:
        instance = instances[number]
        if isinstance(reply.value, InputError) and instance.skip_refused:
            prepared[number] = _stopped(instance, Reply(str(reply.value)))
        elif isinstance(reply.value, InputError):
            errors[number] = located(reply.value, instance)
        elif reply.failure is not None:
            prepared[number] = _stopped(instance, reply)
        else:
            data, routes, preferred = reply.value
            stored = encode(Prepared(data.key, tuple(routes), len(data.content), preferred))
            prepared[number] = _restored(stored)  # as a later run will see it, since routes are part of keys
            if data.key not in store:
                store.put(data.key, data.content)
            store.put(key, stored)
        advance()

    sources = _fingerprinted(instances) if suite.make_data is None else _made(instances, suite.make_data)
    for number, (instance, source_key, data) in enumerate(sources):
        if errors:
            break
        key = keys.preparation(instance, source_key)
        if (stored := store.get(key)) and (known := _restored(stored)).data_key in store:
            prepared[number] = known
            advance()
        else:
            job = Prepare.of(instance, source_key, is_sent=data is not None)
            queue.send(job, data, partial(receive, number, key))
            queue.collect()
        if number == min(len(instances) - 1, MOST_IN_BATCH * queue.slots()):
            import_module("pandas")  # the tables will need it, and now the wait is for the workers to start
    while not (errors and all(number in prepared for number in range(min(errors)))) and queue.wait():
        pass
    if errors:
        raise errors[min(errors)]
    return [prepared[number] for number in range(len(instances))]


def _made(instances: Sequence[Instance], make_data: Callable[[Instance], Dataset]) -> Iterator[Sourced]:
    """Make each instance's data in turn. Only its content can tell whether the caller's code has changed."""
    for instance in instances:
        data = payload_of(make_data(instance))
        yield instance, data.key, data


def _fingerprinted(instances: Sequence[Instance]) -> Iterator[Sourced]:
    """Pair instances with their source's fingerprint. A sweep over one file reads it once."""
    for source, group in groupby(instances, key=lambda instance: instance.source):
        sharing = list(group)
        try:
            source_key = fingerprint(source)
        except OSError as error:
            unreadable = InputError(f"cannot read {error.filename}: {error.strerror}", "file")
            raise located(unreadable, sharing[0]) from error
        yield from ((instance, source_key, None) for instance in sharing)


def _restored(stored: bytes) -> Prepared:
    fields = decode(stored)
    routes = tuple(Route(**route | {"role": Role(route["role"])}) for route in fields["routes"])
    return Prepared(fields["data_key"], routes, fields["data_bytes"], tuple(fields["preferred_solvers"]))


def _stopped(instance: Instance, reply: Reply) -> Prepared:
    """Without data the problem's own routes are unknown, so the rows are those of its relaxations."""
    routes = tuple(Route(name, Role.RELAXATION, relaxation=name) for name in instance.relaxations)
    outcome = outcome_of(replace(reply, message=f"while loading the data: {reply.message}"))
    return Prepared("", routes, stopped=outcome)

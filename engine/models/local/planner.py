"""Choose a plan: a pure function of the model's shape, the machine and the user's wishes."""

import bisect
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from teamrace.engine.config.value_types import CacheLayout, CacheType
from teamrace.engine.machine.hardware import Machine
from teamrace.engine.models.files.shape import Shape
from teamrace.engine.models.local.estimate import seconds_a_token
from teamrace.engine.models.local.footprint import agent_bytes, on_card, on_gpu, on_host
from teamrace.engine.models.local.plan import CELL_BLOCK, Plan
from teamrace.engine.units import GIB, MIB, format_bytes
from teamrace.verifiers.common.errors import UserError

CONTEXT_FLOOR = 32_768
"""More agents are never bought with less context than this."""
LARGER_CONTEXTS = (131_072, 65_536)
MOST_PLACES_ON_GPU, MOST_PLACES_ON_CPU, MOST_PLACES = 32, 8, 128
PLAIN_ATTENTION_CONTEXT = 8192
"""A CPU writes faster without flash attention, but then needs memory that grows with context."""
PLACES_WHEN_SPLIT = 4
"""With layers on the CPU, each further slot pushes more of them off the GPU."""
GPU_OVERHEAD = 768 * MIB
"""For each card: the driver's context and scratch pools, which are in no buffer."""
SPILL_MARGIN = 1536 * MIB
"""More, where a full card gives no error. Windows' desktop may grow there during a race."""
HOST_SHARE, DISK_SHARE = 0.75, 0.8
"""Of what is free. The rest is for agents' commands and files."""
DRAFT_TOKENS, MOST_AGENTS_TO_DRAFT = 2, 2
"""Published figures show no gain from the draft head once four agents share a step."""
GAIN_FOR_Q8 = 1.1
"""How much faster a q8_0 cache must make a plan, to be chosen over f16."""

_LEAST_FETCH_CAP = 256 * MIB


@dataclass(frozen=True)
class Wishes:
    agents: int
    context: int | None = None
    slots: int | None = None
    threads: int | None = None
    reserve_vram: int = 0
    host_cache: int | None = None
    disk_cache: int | None = None
    cache_type: CacheType | None = None
    cache_layout: CacheLayout | None = None
    draft: bool = True


def make_plan(shape: Shape, machine: Machine, wishes: Wishes) -> Plan:
    planner = _Planner(shape, machine, wishes)
    if plan := (machine.gpus and (planner.all_on_gpu() or planner.partly_on_gpu())) or (
        planner.on_cpu()
    ):
        return planner.with_store_caps(plan)
    least = planner.plan(0, 1)
    raise UserError(
        f"The model needs {format_bytes(on_host(shape, least).total)} with {least.context:,} "
        f"tokens of context, and {format_bytes(planner.host_room)} of memory can be spared.",
        "Choose a smaller model or --context, or close other programs.",
    )


def smaller_plan(shape: Shape, plan: Plan) -> Plan | None:
    """What to try after running out of memory. Context stays as it is."""
    if plan.slots > 1:
        slots = plan.slots * 2 // 3
        pool = plan.pool * slots // plan.slots // CELL_BLOCK * CELL_BLOCK
        pool = max(pool, plan.padded_context) if plan.pool and slots > 1 else 0
        return plan.model_copy(update={"slots": slots, "pool": pool})
    if not plan.gpu_layers:
        return None
    # Which card was short is not known, so each gives up a part of its layers.
    layers = max(0, plan.gpu_layers - max(1, len(shape.layers) // 4))
    shares = [(card, count * layers // plan.gpu_layers) for card, count in plan.layers_by_card]
    cards = tuple((card, count) for card, count in shares if count)
    return plan.model_copy(
        update={"gpu_layers": sum(n for _, n in cards), "cards": cards, "all_on_gpu": False}
    )


def stored_bytes(shape: Shape, plan: Plan, agents: int) -> int:
    """What the agents' cache needs once their contexts are full, unless all stay loaded."""
    stay_loaded = agents <= plan.slots and agents * plan.padded_context <= plan.cells
    return 0 if stay_loaded else agents * agent_bytes(shape, plan)


def _spared(free: int) -> int:
    return max(int(free * HOST_SHARE), free - 6 * GIB)


@dataclass(frozen=True)
class _Planner:
    shape: Shape
    machine: Machine
    wishes: Wishes

    @property
    def host_room(self) -> int:
        """On a Mac, the model may also take what Metal recommends, though it is not free yet."""
        machine = self.machine
        recommended = sum(gpu.free for gpu in machine.gpus)
        return max(_spared(machine.ram_free), min(recommended, _spared(machine.ram_for_metal)))

    def plan(
        self,
        layers: int,
        slots: int,
        cache: CacheType | None = None,
        context: int | None = None,
        draft_tokens: int = 0,
    ) -> Plan:
        """With room for every slot's full context."""
        wishes = self.wishes
        context = context or wishes.context or min(CONTEXT_FLOOR, self.shape.context)
        cache = cache or wishes.cache_type or "f16"
        plan = Plan(
            context=context,
            slots=slots,
            threads=wishes.threads or self.machine.cores,
            gpu_layers=layers,
            all_on_gpu=layers == self.shape.all_layers,
            cache_type=cache,
            flash_attention=layers > 0 or context > PLAIN_ATTENTION_CONTEXT or cache != "f16",
            draft_tokens=draft_tokens,
        )
        return plan.model_copy(update={"pool": plan.cells}) if self._shares(plan) else plan

    def all_on_gpu(self) -> Plan | None:
        """Few agents get more context and the draft head. Many get the fastest plan."""
        most, layers = self._most_slots(MOST_PLACES_ON_GPU), self.shape.all_layers
        if most == self.wishes.agents:
            larger = () if self.wishes.context else LARGER_CONTEXTS
            # The draft head is worth the largest context, but not a fall to the floor.
            if roomy := self._first_to_fit(
                self.plan(layers, most, None, context, draft)
                for contexts in ([n for n in larger if n <= self.shape.context], [None])
                for draft in self._drafts()
                for context in contexts
            ):
                return roomy
        plans = [
            plan
            for cache in self._cache_types()
            for slots in range(1, most + 1)
            if (plan := self._with_largest_pool(self.plan(layers, slots, cache)))
        ]
        return min(plans, key=self._cost, default=None)

    def partly_on_gpu(self) -> Plan | None:
        slots, cache = self._most_slots(PLACES_WHEN_SPLIT), self._cache_types()[-1]
        counts = range(self.shape.all_layers - 1, self.shape.draft_layers + 1, -1)
        return self._first_to_fit(self.plan(layers, slots, cache) for layers in counts)

    def on_cpu(self) -> Plan | None:
        return self._first_to_fit(
            self.plan(0, slots, draft_tokens=draft)
            for slots in range(self._most_slots(MOST_PLACES_ON_CPU), 0, -1)
            for draft in self._drafts()
        )

    def with_store_caps(self, plan: Plan) -> Plan:
        wishes = self.wishes
        taken = self._host_used(plan) + self._transit_bytes(plan)
        spare = max(0, _spared(self.machine.ram_free) - taken)
        host = spare if wishes.host_cache is None else wishes.host_cache
        disk = int(self.machine.disk_free * DISK_SHARE)
        disk = disk if wishes.disk_cache is None else wishes.disk_cache
        caps = {"host_cap": host, "disk_cap": disk, "fetch_cap": self._fetch_cap(plan)}
        return plan.model_copy(update=caps)

    def _fetch_cap(self, plan: Plan) -> int:
        return max(2 * agent_bytes(self.shape, plan), _LEAST_FETCH_CAP)

    def _transit_bytes(self, plan: Plan) -> int:
        """Memory is set aside for two agents on their way in, and one on its way out."""
        return self._fetch_cap(plan) + agent_bytes(self.shape, plan)

    def _shares(self, plan: Plan) -> bool:
        """Whether one shared cache suits the backend better than a cache for each slot."""
        if self.wishes.cache_layout or plan.slots == 1:
            return self.wishes.cache_layout == "shared" and plan.slots > 1
        # A CPU gains nothing by it, and a card converts a quantised one whole at each step.
        return self.machine.attends_by_rows and plan.all_on_gpu and plan.cache_type == "f16"

    def _cache_types(self) -> list[CacheType]:
        """q4_0 changes the model's choices too much to be used unasked."""
        if self.wishes.cache_type:
            return [self.wishes.cache_type]
        return ["f16"] if self.shape.head_size % 32 else ["f16", "q8_0"]

    def _drafts(self) -> Iterator[int]:
        wishes = self.wishes
        is_few = wishes.agents <= min(MOST_AGENTS_TO_DRAFT, wishes.slots or wishes.agents)
        if wishes.draft and is_few and self.shape.draft_head:
            yield DRAFT_TOKENS
        yield 0

    def _most_slots(self, default: int) -> int:
        return min(self.wishes.agents, self.wishes.slots or default, MOST_PLACES)

    def _cost(self, plan: Plan) -> float:
        """A user who names a number of slots gets as many of them as fit."""
        cost = seconds_a_token(self.shape, plan) * (GAIN_FOR_Q8 if plan.cache_type == "q8_0" else 1)
        return cost - plan.slots if self.wishes.slots else cost

    def _with_largest_pool(self, plan: Plan) -> Plan | None:
        """A shared cache need only hold one full context, since the others can wait."""
        if not plan.pool:
            return self._placed(plan)

        def with_pool(pool: int) -> Plan | None:
            return self._placed(plan.model_copy(update={"pool": pool}))

        pools = range(plan.padded_context, plan.pool + 1, CELL_BLOCK)
        count = bisect.bisect(pools, False, key=lambda pool: with_pool(pool) is None)
        return with_pool(pools[count - 1]) if count else None

    def _first_to_fit(self, plans: Iterable[Plan]) -> Plan | None:
        return next(filter(None, map(self._placed, plans)), None)

    def _placed(self, plan: Plan) -> Plan | None:
        """The plan with its layers dealt to cards, or None if it does not fit."""
        end = self.shape.all_layers
        cards: list[tuple[int, int]] = []
        first = end - plan.gpu_layers
        # Layers run one after another, so the fewest cards are used, the largest first.
        for card, room in sorted(enumerate(self._rooms()), key=lambda pair: -pair[1]):
            if (start := self._start_on_card(plan, first, end, card, room)) < end:
                cards.insert(0, (card, end - start))
                end = start
        placed = plan.model_copy(update={"cards": tuple(cards)})
        return placed if end == first and self._fits_host(placed) else None

    def _fits_host(self, plan: Plan) -> bool:
        """With unified memory, further slots must not take the room that swapping needs."""
        needed = self._host_used(plan)
        swaps = stored_bytes(self.shape, plan, self.wishes.agents) > 0
        if swaps and plan.slots > 1 and any(gpu.unified for gpu in self.machine.gpus):
            needed += self._transit_bytes(plan)
        return needed <= self.host_room

    def _start_on_card(self, plan: Plan, first: int, end: int, card: int, room: int) -> int:
        """The lowest layer from which all up to `end` fit on the card."""

        def fits(start: int) -> bool:
            backend = self.machine.gpus[card].backend
            return on_card(self.shape, plan, start, end, backend).total <= room

        if first == end or fits(first):
            return first
        start = first + bisect.bisect(range(first, end), False, key=fits)
        # The draft head stays with the output, whose weights it uses.
        return end if len(self.shape.layers) < start < self.shape.all_layers else start

    def _rooms(self) -> list[int]:
        """The reserve comes off the first card, which is the one that other programs take."""
        rooms, reserve = [], self.wishes.reserve_vram
        margin = GPU_OVERHEAD + (SPILL_MARGIN if self.machine.spills else 0)
        for gpu in self.machine.gpus:
            rooms.append(max(0, gpu.free - margin - reserve))
            reserve = max(0, reserve - gpu.free)
        return rooms

    def _host_used(self, plan: Plan) -> int:
        unified = [gpu for gpu in self.machine.gpus if gpu.unified]
        shared = on_gpu(self.shape, plan, unified[0].backend).total if unified else 0
        return on_host(self.shape, plan).total + max(0, shared - self.machine.set_aside_for_gpu)

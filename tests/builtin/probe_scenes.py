"""The scenes that the transcripts were recorded from, written again for the built-in academy."""

from unity_gym._builtin import Agent, Behavior, Group, VectorSensor


class Probe(Agent):
    """Observes [number, episode, actions taken, their sum, step]; earns (number + 1) / 16 each."""

    def __init__(self, academy, behavior, *, period=1, max_step=0, size=5, stack=1, **rules):
        self.number = len(academy.agents)
        self.episode, self.taken, self.total = -1, 0, 0.0
        self.on_act = rules.get("on_act", lambda probe: None)
        self.on_observe = rules.get("on_observe", lambda: None)
        self.forbids = rules.get("forbids", lambda probe, branch, choice: False)
        sensor = VectorSensor(lambda: self.observe()[:size], stack=stack)
        super().__init__(academy, behavior, [sensor], decision_period=period, max_step=max_step)
        self.enable()

    def observe(self):
        self.on_observe()
        return [self.number, self.episode, self.taken, self.total, self.academy.steps]

    def begin_episode(self):
        self.episode += 1
        self.taken, self.total = 0, 0.0

    def forbidden(self):
        return [
            self.forbids(self, branch, choice)
            for branch, size in enumerate(self.behavior.branches)
            for choice in range(size)
        ]

    def act(self, action):
        self.taken += 1
        self.total += sum(action.continuous) + sum(action.discrete)
        self.reward += (self.number + 1) / 16
        self.on_act(self)

    def finish(self, bonus, interrupted=False):
        self.reward += bonus
        self.end_episode(interrupted=interrupted)


def win_after(actions):
    def on_act(probe):
        if probe.taken >= actions:
            probe.finish(1)

    return on_act


SOLO = Behavior("Solo", continuous=1)
RUNNER = Behavior("Runner", continuous=1)


def single_continuous(academy):
    def on_act(probe):
        if probe.taken == [12, None, 10, 11, None][probe.episode % 5]:
            probe.finish(1)

    Probe(academy, Behavior("Solo", continuous=2), period=5, max_step=20, on_act=on_act)


def staggered_agents(academy):
    for length in (7, 11, 15):
        Probe(academy, RUNNER, period=5, on_act=win_after(length))
    Probe(academy, RUNNER, period=5, max_step=18)


def discrete_masks(academy):
    chooser = Behavior("Chooser", branches=(3, 2, 4))

    def always(probe, branch, choice):
        return (probe.taken + branch) % chooser.branches[branch] == choice

    def sometimes(probe, branch, choice):
        return probe.taken % 3 == 2 and branch == 2 and choice != 1

    Probe(academy, chooser, on_act=win_after(5), forbids=always)
    Probe(academy, chooser, max_step=7)
    Probe(academy, chooser, on_act=win_after(6), forbids=sometimes)


def hybrid_actions(academy):
    def forbids(probe, branch, choice):
        return branch == 0 and choice == probe.taken % 3

    hybrid = Behavior("Hybrid", continuous=2, branches=(3, 2))
    Probe(academy, hybrid, period=2, on_act=win_after(7), forbids=forbids)
    Probe(academy, hybrid, period=2, max_step=10)


def reset_single(academy):
    Probe(academy, SOLO, on_act=win_after(4))


def reset_mid_episode(academy):
    Probe(academy, RUNNER, period=5, stack=2, on_act=win_after(8))
    Probe(academy, RUNNER, period=5, stack=2)
    Probe(academy, Behavior("Slow", continuous=1), period=20)


def reset_ends_episode(academy):
    for _ in range(2):
        academy.on_reset.append(Probe(academy, RUNNER, period=3).end_episode)


def double_end(academy):
    def end_twice(probe):
        for bonus in {2: [1], 4: [8], 12: [2, 16], 17: [4]}.get(academy.steps, []):
            probe.finish(bonus, interrupted=academy.steps == 17)

    def end_on_max_step(probe):
        if (probe.episode, probe.taken) == (0, 7):
            probe.finish(1)

    ender = Behavior("Ender", continuous=1)
    Probe(academy, ender, period=5, on_act=end_twice)
    Probe(academy, ender, period=5, max_step=7, on_act=end_on_max_step)


def end_before_first_decision(academy):
    solo = Probe(academy, SOLO, period=5, on_act=win_after(7))

    def end_at_once():
        if academy.steps == 1:
            solo.end_episode()
            solo.request_decision()

    academy.before_step.append(end_at_once)


def decision_then_terminal(academy):
    def judge():
        if academy.steps == 5:
            victim.finish(-1)

    pair = Behavior("Pair", continuous=1)
    victim = Probe(academy, pair, period=2)
    Probe(academy, pair, period=2, on_observe=judge)


def teams_groups(academy):
    blue, red = groups = Group(academy), Group(academy)
    players = [
        Probe(academy, Behavior("Striker", branches=(3,), team=team), period=3)
        for team in (0, 0, 1, 1)
    ]
    clock = game = 0

    def line_up():
        for player in players:
            player.enable()
            groups[player.behavior.team].add(player)

    def referee():
        nonlocal clock, game
        clock += 1
        draw = game % 3 == 1
        if clock % 4 == 0:
            blue.add_reward(0.25)
            red.add_reward(-0.125)
        if game % 3 == 2 and clock == 5:
            players[3].disable()
        if clock == (12 if draw else 11):
            if not draw:
                blue.add_reward(1)
                red.add_reward(-1)
            for group in groups:
                group.end_episode(interrupted=draw)
            clock, game = 0, game + 1
            line_up()

    line_up()
    academy.after_step.append(referee)


def turn_based(academy):
    moves = game = 0

    def move(mover):
        nonlocal moves, game
        moves += 1
        if moves == [5, 4, 1, 3][game % 4]:
            for player in players:
                player.finish(1 if player is mover else -1)
            moves, game = 0, game + 1

    def forbids(probe, branch, choice):
        return choice == moves % 4

    def give_turn():
        if academy.steps % 3 == 0:
            players[moves % 2].request_decision()

    sides = [Behavior("Board", branches=(4,), team=team) for team in (0, 1)]
    players = [Probe(academy, side, period=None, on_act=move, forbids=forbids) for side in sides]
    academy.after_step.append(give_turn)


def spawn_despawn(academy):
    walker = Behavior("Walker", continuous=1)
    Probe(academy, walker, period=3, on_act=win_after(20))
    doomed = Probe(academy, walker, period=3)
    blinker = Probe(academy, walker, period=3)

    def come_and_go():
        match academy.steps:
            case 5:
                doomed.reward -= 1
                doomed.disable()
            case 8:
                blinker.disable()
            case 11 | 16:
                Probe(academy, walker, period=3)
            case 14:
                blinker.enable()
            case 20:
                Probe(academy, Behavior("Latecomer", branches=(2,)), period=3, size=3)
            case 31:
                Probe(academy, Behavior("Ghost", continuous=1), period=3)
            case 17 | 29 | 32:
                academy.agents[-1].disable()
            case 36:
                blinker.disable()
                blinker.enable()

    academy.after_step.append(come_and_go)


def behavior_switch(academy):
    small, big = Behavior("Small", continuous=1), Behavior("Big", continuous=1)
    mover = Probe(academy, small, period=2)

    def switch():
        if academy.steps in (4, 9):
            mover.switch_behavior(big if mover.behavior is small else small)

    academy.after_step.append(switch)


SCENES = [
    single_continuous,
    staggered_agents,
    discrete_masks,
    hybrid_actions,
    reset_single,
    reset_mid_episode,
    reset_ends_episode,
    double_end,
    end_before_first_decision,
    decision_then_terminal,
    teams_groups,
    turn_based,
    spawn_despawn,
    behavior_switch,
]

// One scene with mixed periods, turns, deaths and groups, for checking a learner's buffers.
using System;
using System.Diagnostics;
using System.Linq;
using Unity.MLAgents;
using UnityEngine;

// A probe that also observes its process, so that no two observations of a run are equal.
class MixedProbe : Probe {
    static readonly float process = Process.GetCurrentProcess().Id / 65536f;

    protected override float[] Observe() {
        var vector = base.Observe();
        vector[5] = process;
        return vector;
    }

    static Probe Of(string name, int period, int maxStep = 0) =>
        Spawn<MixedProbe>(name, "Mixed", 1, null, period, maxStep, setup: probe => probe.VectorSize = 6);

    [Scene("mixed_agents")]
    static void Build() {
        Of("runner", period: 3).OnAct = WinAfter(11);
        Of("dawdler", period: 4, maxStep: 18);
        Engine.AfterFixed = Turns() + Visitors();
        Engine.AfterFixed += Party("falling", new[] { 2, 3, 7 }, 41, (party, group, clock, round) => {
            if (clock == 12) party[round % 3].Remove(destroy: false);
            if (clock == 23) party[(round + 1) % 3].Remove(destroy: false);
        });
        Engine.AfterFixed += Party("respawning", new[] { 3, 4, 5 }, 47, (party, group, clock, round) => {
            if (clock == 9 || clock == 18 || clock == 31) party[round % 3].Finish(-1, interrupted: clock == 18);
        });
        Engine.AfterFixed += Party("returning", new[] { 3, 3, 3 }, 37, (party, group, clock, round) => {
            if (clock == 8 || clock == 29) party[round % 3].Remove(destroy: false);
            if (clock == 19) Enter(party[round % 3], group);
        });
    }

    static Action Turns() {
        var players = new[] { Of("x", period: 0), Of("o", period: 0) };
        int moves = 0, game = 0;
        foreach (var player in players)
            player.OnAct = mover => {
                if (++moves < 3 + game % 3) return;
                foreach (var each in players) each.Finish(each == mover ? 1 : -1);
                moves = 0;
                game++;
            };
        return () => { if (Recorder.Tick % 2 == 0) players[moves % 2].RequestDecision(); };
    }

    static Action Visitors() {
        Probe visitor = null;
        return () => {
            if (Recorder.Tick % 17 == 3) visitor = Of("visitor" + Recorder.Tick, period: 2);
            if (Recorder.Tick % 17 == 12) visitor.Remove(destroy: true);
        };
    }

    // The account has each of the group's rewards and ends as an event, since its members tell only sums.
    static Action Party(string name, int[] periods, int length, Action<Probe[], SimpleMultiAgentGroup, int, int> script) {
        var group = new SimpleMultiAgentGroup();
        var party = periods.Select((period, i) => Of(name + i, period)).ToArray();
        foreach (var member in party) Enter(member, group);
        int clock = 0, round = 0;
        return () => {
            float reward = ++clock == length ? 2 - round % 2 * 5 : clock % 4 / 8f;
            GiveGroup(group, reward);
            Recorder.Event("group_reward", new Json { { "group", group.GetId() }, { "reward", reward } });
            script(party, group, clock, round);
            if (clock < length) return;
            EndGroup(group, interrupted: round % 4 == 2);
            Recorder.Event("group_end", new Json { { "group", group.GetId() } });
            foreach (var member in party) Enter(member, group);
            clock = 0;
            round++;
        };
    }

    static void Enter(Probe member, SimpleMultiAgentGroup group) {
        member.gameObject.SetActive(true);
        member.Join(group);
    }
}

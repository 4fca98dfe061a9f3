// Small scenes that copy what is awkward about Unity's example scenes, and nothing else of them.
using System;
using System.Linq;
using Unity.MLAgents;
using UnityEngine;

static class StockHabits {
    // One agent in the first tick and nine after it. One of them calls its camera by another name.
    [Scene("like_gridworld")]
    static void GridWorld() {
        Action<int> spawn = i => Probe.Add("seeker" + i, "Grid", 0, new[] { 5 }, maxStep: 4,
            act: Probe.WinAfter(2 + i % 4), setup: seeker => {
                var camera = i == 4 ? "RenderTextureSensor" : "CameraSensor";
                seeker.Sensors.Add(KnownSensor.Camera(camera, seeker.Pixel, gray: false, png: true, height: 36, width: 38));
                seeker.Forbid = (branch, choice) => choice == (i + seeker.Steps) % 5;
            });
        spawn(0);
        Engine.AfterFixed = () => {
            if (Recorder.Tick != 1) return;
            for (int i = 1; i < 9; i++) spawn(i);
        };
    }

    // The scene is loaded again after each episode, so the one agent never keeps its id.
    [Scene("like_basic")]
    static void Basic() {
        Func<Probe> load = () => Probe.Add("walker", "Basic", 0, new[] { 3 });
        var walker = load();
        Engine.AfterFixed = () => {
            if (walker.Steps < 2 + walker.Number % 3) return;
            walker.Finish(1);
            walker.Remove(destroy: true);
            walker = load();
        };
    }

    // All start as SmallWall. An episode gets its behavior one physics step after it began, which
    // cuts off a one-step episode whenever the agent has asked in between.
    [Scene("like_walljump")]
    static void WallJump() {
        var jumpers = Enumerable.Range(0, 4)
            .Select(i => Probe.Add("jumper" + i, "SmallWall", 0, new[] { 3, 2 }, period: 3, act: Probe.WinAfter(7 + i)))
            .ToArray();
        var walls = jumpers.Select(jumper => "SmallWall").ToArray();
        Engine.AfterFixed = () => {
            foreach (var jumper in jumpers.Where(jumper => jumper.Steps == 1)) {
                var wall = (jumper.Number + jumper.Episode) % 3 == 0 ? "SmallWall" : "BigWall";
                if (wall != walls[jumper.Number]) jumper.SwitchBehavior(walls[jumper.Number] = wall);
            }
        };
    }

    // Two teams of one behavior, each with its own name for its rays. RESET leaves the clock alone.
    [Scene("like_soccer")]
    static void Soccer() {
        var teams = new[] { "Blue", "Purple" }.Select((color, team) => Group(2, i =>
            Probe.Add(color + i, "Soccer", 0, new[] { 3, 3, 3 }, period: 3, team: team,
                setup: player => player.Sensors.Add(RaySensor.Of(player, color + "Rays"))))).ToArray();
        int clock = 0, match = 0;
        Engine.AfterFixed = () => {
            if (++clock < 10 + match % 3) return;
            bool draw = match % 3 == 2;
            for (int team = 0; team < 2; team++) {
                if (!draw) SceneAgent.GiveGroup(teams[team], team == match % 2 ? .75f : -1);
                SceneAgent.EndGroup(teams[team], interrupted: draw);
            }
            clock = 0;
            match++;
        };
    }

    // A group that sees a PNG grid too small for a convolutional network.
    [Scene("like_pushblock_collab")]
    static void PushBlockCollab() {
        var pushers = Group(3, i => Probe.Add("pusher" + i, "Push", 0, new[] { 7 }, period: 2,
            setup: pusher => pusher.Sensors.Add(KnownSensor.Grid("GridSensor", pusher.Pixel, height: 20, width: 20))));
        Engine.AfterFixed = () => {
            if (Recorder.Tick % 4 == 0) SceneAgent.GiveGroup(pushers, .5f);
            if (Recorder.Tick % 9 == 0) SceneAgent.EndGroup(pushers, interrupted: Recorder.Tick % 2 == 0);
        };
    }

    // Two dungeons. In each, one agent is disabled in mid-episode and returns under a new id when
    // its group ends. The first to fall is the last to return.
    [Scene("like_dungeon_escape")]
    static void DungeonEscape() {
        var dungeons = new[] { Dungeon("north", falls: 18, escapes: 43), Dungeon("south", falls: 22, escapes: 34) };
        Engine.AfterFixed = dungeons[0] + dungeons[1];
    }

    static Action Dungeon(string name, int falls, int escapes) {
        var party = Group(3, i => Probe.Add(name + i, "Dungeon", 0, new[] { 7 }, period: 5));
        var heroes = party.GetRegisteredAgents().Cast<Probe>().OrderBy(hero => hero.Number).ToArray();
        int clock = 0, round = 0;
        return () => {
            var fallen = heroes[round % heroes.Length];
            if (++clock == falls) fallen.Remove(destroy: false);
            if (clock < escapes) return;
            SceneAgent.GiveGroup(party, 1);
            SceneAgent.EndGroup(party, interrupted: false);
            fallen.gameObject.SetActive(true);
            fallen.Join(party);
            clock = 0;
            round++;
        };
    }

    static SimpleMultiAgentGroup Group(int size, Func<int, Probe> spawn) {
        var group = new SimpleMultiAgentGroup();
        for (int i = 0; i < size; i++) spawn(i).Join(group);
        return group;
    }
}

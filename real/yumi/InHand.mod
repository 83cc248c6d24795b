MODULE InHand
    ! Runs in T_ROB_L and in T_ROB_R. The inhand driver loads it, and writes one command at a time to ih_order.

    ! Layout: 1 command ID, 2 kind, 3 waypoint count or arm index, 4 heartbeat timeout in seconds,
    ! 5 to 18 the expected start of both arms, then for each waypoint its duration in seconds and 14 angles,
    ! and last the ID again, so that a partial write is ignored.
    ! For IH_PART, which opens the fingers to a width, 5 is each finger's distance from the centre in mm.
    ! An arm's seven angles are axes 1 to 6 and then 7, in degrees. The left arm comes first.
    PERS num ih_order{199};
    ! For each arm: the last accepted command ID, the last finished command ID, and the error code.
    PERS num ih_state{6};
    PERS num ih_beat;
    PERS tasks ih_tasks{2} := [["T_ROB_L"],["T_ROB_R"]];
    TASK PERS tooldata ih_tool := [TRUE,[[0,0,128],[1,0,0,0]],[0.23,[8.2,11.7,52],[1,0,0,0],0.00021,0.00024,0.00009]];

    CONST num IH_MOVE := 1;
    CONST num IH_OPEN := 2;
    CONST num IH_CLOSE := 3;
    CONST num IH_CALIBRATE := 4;
    CONST num IH_PART := 5;
    CONST num IH_ELSEWHERE := 1;
    CONST num IH_SILENCE := 2;
    CONST num IH_GRIPPER := 3;
    CONST num IH_START_DEG := 0.5;
    CONST num IH_TICK_S := 0.1;

    VAR num ih_job{199};
    VAR num ih_arm;
    VAR bool ih_moving;
    VAR num ih_heard;
    VAR num ih_quiet;
    VAR intnum ih_timer;
    VAR syncident ih_ready;
    VAR syncident ih_on;
    VAR syncident ih_off;

    PROC main()
        ih_arm := 0;
        IF GetTaskName() = "T_ROB_R" ih_arm := 1;
        ih_moving := FALSE;
        IDelete ih_timer;
        CONNECT ih_timer WITH ih_watch;
        ITimer IH_TICK_S, ih_timer;
        ! A command from before this start is never run.
        ih_job := ih_order;
        ih_state{3 * ih_arm + 1} := ih_job{1};
        ih_state{3 * ih_arm + 3} := 0;
        ih_state{3 * ih_arm + 2} := ih_job{1};
        WHILE TRUE DO
            WaitUntil ih_order{1} > ih_state{3 * ih_arm + 1} AND ih_order{199} = ih_order{1} \PollRate:=0.04;
            ih_job := ih_order;
            ih_state{3 * ih_arm + 3} := 0;
            ih_state{3 * ih_arm + 1} := ih_job{1};
            IF ih_job{2} = IH_MOVE THEN
                ih_follow;
            ELSEIF ih_job{3} = ih_arm THEN
                ih_grip;
            ENDIF
            ih_state{3 * ih_arm + 2} := ih_job{1};
        ENDWHILE
    ENDPROC

    ! This arm's angles, from the 14 that follow index at.
    FUNC jointtarget ih_joints(num at)
        VAR num i;
        VAR jointtarget joints;
        i := at + 7 * ih_arm;
        joints.robax := [ih_job{i + 1}, ih_job{i + 2}, ih_job{i + 3}, ih_job{i + 4}, ih_job{i + 5}, ih_job{i + 6}];
        joints.extax := [ih_job{i + 7}, 9E9, 9E9, 9E9, 9E9, 9E9];
        RETURN joints;
    ENDFUNC

    FUNC bool ih_stands_at(jointtarget wanted)
        VAR jointtarget here;
        here := CJointT();
        IF Abs(here.robax.rax_1 - wanted.robax.rax_1) > IH_START_DEG RETURN FALSE;
        IF Abs(here.robax.rax_2 - wanted.robax.rax_2) > IH_START_DEG RETURN FALSE;
        IF Abs(here.robax.rax_3 - wanted.robax.rax_3) > IH_START_DEG RETURN FALSE;
        IF Abs(here.robax.rax_4 - wanted.robax.rax_4) > IH_START_DEG RETURN FALSE;
        IF Abs(here.robax.rax_5 - wanted.robax.rax_5) > IH_START_DEG RETURN FALSE;
        IF Abs(here.robax.rax_6 - wanted.robax.rax_6) > IH_START_DEG RETURN FALSE;
        RETURN Abs(here.extax.eax_a - wanted.extax.eax_a) <= IH_START_DEG;
    ENDFUNC

    PROC ih_follow()
        VAR num at;
        VAR jointtarget goal;
        IF NOT ih_stands_at(ih_joints(4)) ih_state{3 * ih_arm + 3} := IH_ELSEWHERE;
        WaitSyncTask ih_ready, ih_tasks;
        IF ih_state{3} <> 0 OR ih_state{6} <> 0 RETURN;
        ih_quiet := 0;
        ih_moving := TRUE;
        SyncMoveOn ih_on, ih_tasks;
        FOR n FROM 1 TO ih_job{3} DO
            at := 4 + 15 * n;
            goal := ih_joints(at);
            ! z0 cuts a corner by 0.3 mm at most, so the executed path is the one that was checked.
            IF n < ih_job{3} THEN
                MoveAbsJ goal \ID:=n, v100 \T:=ih_job{at}, z0, ih_tool;
            ELSE
                MoveAbsJ goal \ID:=n, v100 \T:=ih_job{at}, fine, ih_tool;
            ENDIF
        ENDFOR
        SyncMoveOff ih_off;
        ih_moving := FALSE;
    UNDO
        SyncMoveUndo;
    ENDPROC

    PROC ih_grip()
        TEST ih_job{2}
        CASE IH_OPEN:
            g_GripOut;
        CASE IH_PART:
            g_MoveTo ih_job{5};
        CASE IH_CLOSE:
            g_GripIn \holdForce:=15;
        CASE IH_CALIBRATE:
            g_Init \maxSpd:=20 \holdForce:=15 \Calibrate;
        ENDTEST
    ERROR
        ih_state{3 * ih_arm + 3} := IH_GRIPPER;
        RETURN;
    ENDPROC

    ! Watchdog: without it, the controller finishes a path after its client is lost. After EXIT, only main can start.
    TRAP ih_watch
        IF ih_beat <> ih_heard OR (NOT ih_moving) THEN
            ih_heard := ih_beat;
            ih_quiet := 0;
            RETURN;
        ENDIF
        ih_quiet := ih_quiet + IH_TICK_S;
        IF ih_quiet >= ih_job{4} THEN
            StopMove;
            ih_state{3 * ih_arm + 3} := IH_SILENCE;
            EXIT;
        ENDIF
    ENDTRAP
ENDMODULE

; The functions that compiled host code calls. llvm_emitter.py fills in the numbers.

; Each of these cells of the context stays the same while the program runs.
define internal i64 @setting(i64* %c, i64 %cell) alwaysinline {
  %place = getelementptr i64, i64* %c, i64 %cell
  %value = load i64, i64* %place, !invariant.load !{}
  ret i64 %value
}

define internal void @post(i64* %c, i64 %cell, i64 %value) alwaysinline {
  %place = getelementptr i64, i64* %c, i64 %cell
  store i64 %value, i64* %place
  ret void
}

define internal i64* @entry(i64* %c, i64 %slot, i64 %column) alwaysinline {
  %address = call i64 @setting(i64* %c, i64 $TABLE)
  %table = inttoptr i64 %address to i64*
  %first = mul i64 %slot, $ROW
  %row = getelementptr i64, i64* %table, i64 %first
  %place = getelementptr i64, i64* %row, i64 %column
  ret i64* %place
}

; Calls the Python handler, and says whether it returned.
define internal i1 @ask(i64* %c, i64 %request, i64 %site) noinline nounwind {
  call void @post(i64* %c, i64 $REQUEST, i64 %request)
  call void @post(i64* %c, i64 $SITE, i64 %site)
  %handler_address = call i64 @setting(i64* %c, i64 $HANDLER)
  %handler = inttoptr i64 %handler_address to i8*
  %call_address = call i64 @setting(i64* %c, i64 $CALL)
  %call = inttoptr i64 %call_address to i8* (i8*)*
  %answer = call i8* %call(i8* %handler)
  %release_address = call i64 @setting(i64* %c, i64 $RELEASE)
  %release = inttoptr i64 %release_address to void (i8*)*
  call void %release(i8* %answer)
  %returned = icmp ne i8* %answer, null
  ret i1 %returned
}

; The fuel that is left after one more trip, or 0 if the program is to stop.
define internal i64 @spend(i64* %c, i64 %fuel, i64 %site) alwaysinline {
start:
  %left = sub i64 %fuel, 1
  %more = icmp ne i64 %left, 0
  br i1 %more, label %go, label %poll
go:
  ret i64 %left
poll:
  %returned = call i1 @ask(i64* %c, i64 $POLL, i64 %site) cold
  %refilled = select i1 %returned, i64 $TRIPS, i64 0
  ret i64 %refilled
}

declare i8* @llvm.frameaddress.p0i8(i32)

define internal i64 @frame() alwaysinline {
  %frame = call i8* @llvm.frameaddress.p0i8(i32 0)
  %address = ptrtoint i8* %frame to i64
  ret i64 %address
}

define internal i1 @has_depth(i64* %c, i64 %depth) alwaysinline {
  %frame = call i64 @frame()
  %place = getelementptr i64, i64* %c, i64 $FLOOR
  %floor = load i64, i64* %place
  %has_room = icmp ugt i64 %frame, %floor
  %is_shallow = icmp ule i64 %depth, $MAX_DEPTH
  %both = and i1 %has_room, %is_shallow
  ret i1 %both
}

; The real address of the bytes, or 0 if the program is to stop.
define internal i64 @locate(i64* %c, i64 %pointer, i64 %size, i64 %write, i64 %site) inlinehint {
start:
  %high = lshr i64 %pointer, $OFFSET_BITS
  %slot = and i64 %high, $SLOT_MASK
  %first_place = call i64* @entry(i64* %c, i64 %slot, i64 0)
  %first = load i64, i64* %first_place
  %room_place = call i64* @entry(i64* %c, i64 %slot, i64 1)
  %room = load i64, i64* %room_place
  %offset = sub i64 %pointer, %first
  %beyond = sub i64 %size, 1
  %limit = call i64 @llvm.usub.sat.i64(i64 %room, i64 %beyond)
  %inside = icmp ult i64 %offset, %limit
  br i1 %inside, label %found, label %missed
missed:
  %allowed = call i1 @miss(i64* %c, i64 %pointer, i64 %size, i64 %write, i64 %site)
  br i1 %allowed, label %found, label %stop
found:
  %base_place = call i64* @entry(i64* %c, i64 %slot, i64 2)
  %base = load i64, i64* %base_place, !range !{i64 1, i64 -1}
  %address = add nuw i64 %base, %offset
  ret i64 %address
stop:
  ret i64 0
}

declare i64 @llvm.usub.sat.i64(i64, i64)

define internal i1 @miss(i64* %c, i64 %pointer, i64 %size, i64 %write, i64 %site) noinline cold {
  %mailbox = getelementptr i64, i64* %c, i64 $MAILBOX
  call void @post(i64* %mailbox, i64 0, i64 %pointer)
  call void @post(i64* %mailbox, i64 1, i64 %size)
  call void @post(i64* %mailbox, i64 2, i64 %write)
  %returned = call i1 @ask(i64* %c, i64 $ACCESS, i64 %site)
  ret i1 %returned
}

; Gives a local variable its slot, and returns its pointer.
define internal i64 @enter(i64* %c, i64 %slot, i64 %low, i64 %offset, i64 %size) {
  %high = shl i64 %slot, $OFFSET_BITS
  %pointer = or i64 %high, %low
  %stack = call i64 @setting(i64* %c, i64 $STACK)
  %address = add i64 %stack, %offset
  %row = call i64* @entry(i64* %c, i64 %slot, i64 0)
  call void @post(i64* %row, i64 0, i64 %pointer)
  call void @post(i64* %row, i64 1, i64 %size)
  call void @post(i64* %row, i64 2, i64 %address)
  ret i64 %pointer
}

define internal void @leave(i64* %c, i64 %slot) {
  %size = call i64* @entry(i64* %c, i64 %slot, i64 1)
  store i64 0, i64* %size
  ret void
}

; LLVM's own 16-bit floats call a library that Python may lack, on processors without F16C.
define internal float @f16_value(i16 %half) {
  %wide = zext i16 %half to i32
  %magnitude = and i32 %wide, 32767
  %moved = shl i32 %magnitude, 13
  %tiny = bitcast i32 %moved to float
  %scaled = fmul float %tiny, 0x46F0000000000000  ; by 2 ** 112, the difference of the biases
  %finite = bitcast float %scaled to i32
  %special = or i32 %moved, 2139095040
  %is_finite = icmp ult i32 %magnitude, 31744
  %unsigned = select i1 %is_finite, i32 %finite, i32 %special
  %top = and i32 %wide, 32768
  %sign = shl i32 %top, 16
  %bits = or i32 %unsigned, %sign
  %value = bitcast i32 %bits to float
  ret float %value
}

define internal i16 @f16_bits(float %value) {
  %bits = bitcast float %value to i32
  %magnitude = and i32 %bits, 2147483647
  ; Below 2 ** -14, adding a half leaves the rounded digits at the bottom of the sum.
  %positive = bitcast i32 %magnitude to float
  %sum = fadd float %positive, 0.5
  %sum_bits = bitcast float %sum to i32
  %subnormal = sub i32 %sum_bits, 1056964608
  %rebiased = sub i32 %magnitude, 939524096
  %normal = call i32 @rounded(i32 %rebiased, i32 13)
  %is_small = icmp ult i32 %magnitude, 947912704
  %finite = select i1 %is_small, i32 %subnormal, i32 %normal
  %is_large = icmp ugt i32 %finite, 31744
  %number = select i1 %is_large, i32 31744, i32 %finite
  %is_nan = fcmp uno float %value, %value
  %unsigned = select i1 %is_nan, i32 32256, i32 %number
  %top = lshr i32 %bits, 16
  %sign = and i32 %top, 32768
  %signed = or i32 %unsigned, %sign
  %half = trunc i32 %signed to i16
  ret i16 %half
}

define internal float @bf16_value(i16 %half) {
  %wide = zext i16 %half to i32
  %bits = shl i32 %wide, 16
  %value = bitcast i32 %bits to float
  ret float %value
}

define internal i16 @bf16_bits(float %value) {
  %bits = bitcast float %value to i32
  %number = call i32 @rounded(i32 %bits, i32 16)
  %is_nan = fcmp uno float %value, %value
  %chosen = select i1 %is_nan, i32 32704, i32 %number
  %half = trunc i32 %chosen to i16
  ret i16 %half
}

; Drops the low bits, rounding to the nearest and a tie to the even.
define internal i32 @rounded(i32 %bits, i32 %dropped) {
  %kept = lshr i32 %bits, %dropped
  %odd = and i32 %kept, 1
  %unit = shl i32 1, %dropped
  %most = sub i32 %unit, 1
  %under_half = lshr i32 %most, 1
  %bias = add i32 %under_half, %odd
  %sum = add i32 %bits, %bias
  %result = lshr i32 %sum, %dropped
  ret i32 %result
}

define void @$ENTRY(i64* %c) {
  %frame = call i64 @frame()
  %floor = sub i64 %frame, $NATIVE_STACK
  call void @post(i64* %c, i64 $FLOOR, i64 %floor)
  call void @post(i64* %c, i64 $FUEL, i64 $TRIPS)
  call i1 @f0(i64* %c, i64 0, i64 0, i64 1, i64 0)
  ret void
}

; A loop with checks in it gains little from being unrolled, and would take long to compile.
!0 = distinct !{!0, !{!"llvm.loop.unroll.disable"}}
